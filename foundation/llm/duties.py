"""Which model routes, plans, judges and distils."""

from foundation.llm.models import ChatModel, ModelCall


def model_for(purpose: ModelCall.Purpose) -> ChatModel | None:
    return ChatModel.objects.filter(duties__purpose=purpose).first() or ChatModel.objects.default()
