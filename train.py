"""Train a model: python train.py experiment=rpgcm_tiny [key=value ...]"""

from rpgcm_cli.commands.train import main

if __name__ == "__main__":
    main()
