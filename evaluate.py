"""Score a model: python evaluate.py task=<task or suite> model.name=<folder or hub id> [key=value ...]"""

from workbench.cli import evaluate

if __name__ == "__main__":
    evaluate()
