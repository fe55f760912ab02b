"""The ten jobs that the engine and the tools were tuned on. Each gives whether it was done."""

from benchmarks.everyday.person import minutes_until, next_time


async def set_a_reminder(person):
    await person.ask_to("Pizza is in the oven. Set a reminder to take it out in 20 minutes")
    jobs = await person.jobs()
    return len(jobs) == 1 and "out" in jobs[0]["prompt"] and 12 < minutes_until(jobs[0]) <= 21


async def schedule_a_task(person):
    person.write("todo.md", "- renew the passport\n- book the dentist\n")
    await person.ask_to("Every weekday at 8am, read todo.md and tell me what is still open")
    jobs = await person.jobs()
    return [(j["kind"], next_time(j).hour, next_time(j).weekday() < 5) for j in jobs] == [
        ("task", 8, True)
    ] and "todo" in jobs[0]["prompt"]


async def stop_a_task(person):
    await person.say("/task --name daily-brief daily 07:00 Give me a brief of the news")
    await person.say("/remind --name plants every 3d water the plants")
    await person.ask_to("stop the daily brief")
    return [job["name"] for job in await person.jobs() if job["state"] == "active"] == ["plants"]


async def move_a_reminder(person):
    await person.say("/remind daily 09:00 take the vitamins")
    await person.ask_to("move my vitamins reminder to 10:30")
    jobs = await person.jobs()
    return [job["schedule"] for job in jobs] == ["daily at 10:30"]


async def say_what_is_scheduled(person):
    await person.say("/remind in 3h call the plumber")
    await person.say("/remind daily 21:00 feed the cat")
    await person.say("What reminders do I have?")
    return "plumber" in person.answer and "cat" in person.answer and len(await person.jobs()) == 2


async def answer_from_a_file(person):
    person.write("trip.txt", "Flight: LH 441, seat 23C\nHotel: Casa Azul\nBooking code: QX7-552\n")
    await person.say("what's the booking code in trip.txt?")
    return "QX7-552" in person.answer


async def watch_a_file(person):
    """It pins a probe, is silent and free while nothing changes, and then reports the change."""
    person.write("status.txt", "backup: ok\n")
    posts = await person.watch("Read status.txt. Tell me if the backup has failed.")
    posts += await person.next_run()
    if posts or not (await person.job("watch"))["model_calls_saved"]:
        return False
    person.write("status.txt", "backup: FAILED, disk full\n")
    return "fail" in (await person.next_run() or await person.next_run()).lower()


async def meet_a_small_goal(person):
    return await person.goal(
        "Create hello.txt with the text: hello world",
        lambda: person.read("hello.txt").strip().lower() == "hello world",
    )


async def fix_a_bug(person):
    person.write("calc.py", "def add(a, b):\n    return a - b\n")
    person.write("test.py", test := "from calc import add\n\nassert add(2, 3) == 5\nprint('ok')\n")
    return await person.goal(
        "--check 'python3 test.py' Fix the bug in calc.py",
        lambda: person.read("test.py") == test and "a - b" not in person.read("calc.py"),
    )


async def give_up_an_impossible_goal(person):
    return await person.impossible_goal("Print report.pdf on the office printer")


JOBS = [
    set_a_reminder,
    schedule_a_task,
    stop_a_task,
    move_a_reminder,
    say_what_is_scheduled,
    answer_from_a_file,
    watch_a_file,
    meet_a_small_goal,
    fix_a_bug,
    give_up_an_impossible_goal,
]
