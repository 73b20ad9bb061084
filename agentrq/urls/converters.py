from django.urls import register_converter
from django.urls.converters import StringConverter

from foundation.ids import ID_PATTERN


class IdConverter(StringConverter):
    regex = ID_PATTERN


class SeqConverter(StringConverter):
    regex = "[0-9]{1,9}"


register_converter(IdConverter, "id")
register_converter(SeqConverter, "seq")
