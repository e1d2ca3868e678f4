# Each device holds the whole model. The fastest choice when it fits.
defaults: [single]

strategy: ddp
