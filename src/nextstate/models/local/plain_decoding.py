"""Decoding with transformers' own `generate`: slow, but right for any architecture."""

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from nextstate.models.local.generation import Generation
from nextstate.models.local.loading import Loaded
from nextstate.util.parallel import check_stop


def decode_plainly(model: Loaded, answer: Generation) -> None:
    """Finish an answer, one token a pass, with nothing kept from other prompts."""

    def constrain(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        check_stop()
        token = answer.choose(scores[0].cpu().numpy(), answer.allowed())
        answer.add(token)
        only = torch.full_like(scores, -torch.inf)
        only[0, token] = 0
        return only

    def ended(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        return torch.tensor([answer.ending is not None], device=tokens.device)

    tokens = torch.tensor([answer.prompt_tokens], device=model.network.device)
    model.network.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        do_sample=False,
        max_new_tokens=answer.max_tokens,
        logits_processor=LogitsProcessorList([constrain]),
        stopping_criteria=StoppingCriteriaList([ended]),
    )
