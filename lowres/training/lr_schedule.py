"""The learning-rate schedule and Adam coefficients that both backends use."""

ADAM_BETAS = (0.9, 0.98)
_WARMUP_FRACTION = 0.05
_DECAY_FRACTION = 0.7


def get_lr_multiplier(update: int, max_updates: int) -> float:
    """Return the fraction of the peak learning rate at the 0-based `update` of `max_updates`.

    The schedule is warmup-stable-decay, with linear warmup and decay.
    """
    warmup = (update + 1) / (_WARMUP_FRACTION * max_updates)
    decay = (max_updates - update) / (_DECAY_FRACTION * max_updates)
    return max(min(warmup, 1, decay), 0)
