"""What training and tuning yield: CMAD's generator, MLC's team, and a tuned policy."""
