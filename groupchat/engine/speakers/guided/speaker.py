"""The agent's model, which is guided if its config asks for that."""

from __future__ import annotations

from groupchat.engine.core.cue import Cue
from groupchat.engine.core.effects import Step
from groupchat.engine.core.seams import Spoken
from groupchat.engine.speakers.model import Material, ModelSpeaker, Progress, tool_choices, write_freely


class SteerableSpeaker(ModelSpeaker):
    def write(self, cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
        config = material.config
        if not (config._has("steering", "guided") and material.offers) or "none" in tool_choices(config):
            return write_freely(cue, material, progress)
        from groupchat.engine.speakers.guided.steps import next_step  # most programs never need it

        return next_step(cue, material, progress)
