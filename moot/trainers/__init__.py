"""Training: the CMAD loop, the MLC loop, and the LoRA fine-tuning that they share."""
