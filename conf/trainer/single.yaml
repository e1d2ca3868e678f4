strategy: single # set by trainer=single | ddp | fsdp2 | zero2 | zero3 | zero2_offload | zero3_offload
offload: false
devices: null # on each node; null is every GPU, or as many tasks as srun or torchrun started
nodes: null # null is as many as srun or torchrun started
accelerator: auto # auto | cpu | cuda
precision: auto # auto | bf16-mixed | 16-mixed | 32-true; auto is bf16 where the hardware has it
log_every: 10 # steps
checkpoint_every: 500
checkpoint_minutes: 30 # also save when this long has passed since the last save; null for never
keep_checkpoints: 3 # the newest; older ones are deleted
keep_best: true # also keep the step with the best held-out metric
export: last # last | best | the number of a kept step, which is exported with no more training
activation_checkpointing: false
deterministic: false # slower GPU kernels that give the same bits every time; a CPU always does
