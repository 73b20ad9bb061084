"""The base of the apps that are made of features."""

from importlib import import_module
from pathlib import Path

from django.apps import AppConfig


class FeaturesConfig(AppConfig):
    """An app whose models are also in the `models.py` of each of its folders."""

    def import_models(self) -> None:
        super().import_models()
        for file in sorted(Path(self.path).glob("*/models.py")):
            import_module(f"{self.name}.{file.parent.name}.models")
