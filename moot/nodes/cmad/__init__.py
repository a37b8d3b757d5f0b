"""The steps of CMAD: proposing strategies, and selecting those to train on."""
