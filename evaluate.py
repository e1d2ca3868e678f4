"""Score a model: python evaluate.py task=<task or suite> model.name=<folder or hub id> [key=value ...]"""

from rpgcm_cli.commands.evaluate import main

if __name__ == "__main__":
    main()
