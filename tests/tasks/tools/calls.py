"""Has the scripted model call a built-in tool."""

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.model_server import Reply


def use(name, /, **arguments):
    return Reply(tool_calls=[(name, arguments)])


def uploads(files):
    return [SimpleUploadedFile(name, content) for name, content in files.items()]
