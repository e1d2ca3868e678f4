"""Train a model: python train.py experiment=rpgcm_tiny [key=value ...]"""

from workbench.cli import train

if __name__ == "__main__":
    train()
