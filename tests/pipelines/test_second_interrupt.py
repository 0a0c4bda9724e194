"""A clean-up runs to its end, wherever a second Ctrl-C comes."""

import itertools
import sys

import pytest

from pipelines.support import interrupts


def test_a_second_interrupt_at_any_instruction_does_not_skip_the_clean_up():
    def attempt(instruction):
        """Returns whether the clean-up ended, and whether the second interrupt came."""
        done, is_failing, counter = [], [], itertools.count()

        def work():
            is_failing.append(True)
            raise KeyboardInterrupt

        def trace(frame, event, _):
            frame.f_trace_opcodes = True
            if is_failing and event == "opcode" and next(counter) == instruction:
                raise KeyboardInterrupt
            return trace if frame.f_code.co_filename == interrupts.__file__ else None

        with pytest.raises(KeyboardInterrupt):
            sys.settrace(trace)
            try:
                interrupts.run_or_clean_up(work, lambda: done.append(True))
            finally:
                sys.settrace(None)
        return bool(done), next(counter) > instruction

    for instruction in itertools.count():
        is_clean, was_interrupted = attempt(instruction)
        assert is_clean, instruction
        if not was_interrupted:
            break
    assert instruction > 5
