"""Make data ahead of training: python prepare.py job=assets|corpus|tokenizer [key=value ...]"""

from rpgcm_cli.commands.prepare import main

if __name__ == "__main__":
    main()
