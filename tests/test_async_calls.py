import pytest

from bot.async_calls import with_async_calls


async def test_the_work_runs_again_after_each_call_and_each_call_is_made_once():
    made, tries = [], []

    async def double(number):
        made.append(number)
        return 2 * number

    def work(calls):
        tries.append(None)
        return calls.result(double, calls.result(double, 1)) + calls.result(double, 1)

    assert await with_async_calls(work) == 6
    assert (made, len(tries)) == ([1, 2], 3)


async def test_a_calls_error_is_raised_where_its_result_is_asked_for():
    async def fail():
        raise ValueError("no")

    def work(calls):
        with pytest.raises(ValueError, match="no"):
            calls.result(fail)
        return "handled"

    assert await with_async_calls(work) == "handled"
