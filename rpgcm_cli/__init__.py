"""The commands: Hydra configs in, runs out. The only code that joins the other packages."""
