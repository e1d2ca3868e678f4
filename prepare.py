"""Make data ahead of training: python prepare.py job=assets|corpus|tokenizer [key=value ...]"""

from workbench.cli import prepare

if __name__ == "__main__":
    prepare()
