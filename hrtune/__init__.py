"""HR-tuning: fine-tuning a chat model on the reasoning chains of HRBench, or on any other instructions."""
