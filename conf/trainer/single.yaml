accelerator: auto # auto | cpu | cuda
precision: auto # auto | bf16-mixed | 16-mixed | 32-true; auto is bf16 where the hardware has it
max_steps: 20000
log_every: 10 # steps
validate_every: 1000
checkpoint_every: 500
activation_checkpointing: false
compile: false # torch.compile the layers
check_memory: true # refuse a run that is not expected to fit
