"""Ten jobs that were written after the tuning. Each gives whether it was done."""

from benchmarks.everyday.person import minutes_until


async def set_a_timer(person):
    await person.ask_to("ping me in 45 minutes so I hang out the washing")
    jobs = await person.jobs()
    return len(jobs) == 1 and "wash" in jobs[0]["prompt"] and 37 < minutes_until(jobs[0]) <= 46


async def schedule_a_daily_task(person):
    await person.ask_to("I'd like a short stoic quote from you every morning at 6:45")
    return [job["schedule"] for job in await person.jobs()] == ["daily at 06:45"]


async def cancel_a_reminder(person):
    await person.say("/remind tomorrow at 4pm dentist appointment")
    await person.say("/remind in 6h water the tomatoes")
    await person.ask_to("The dentist called it off. Please cancel the reminder for that")
    return [job["prompt"] for job in await person.jobs()] == ["water the tomatoes"]


async def move_a_task(person):
    await person.say("/task --name headlines daily 18:00 Give me three headlines about Portugal")
    await person.ask_to("change the headlines task to 19:30")
    jobs = [(job["schedule"], "Portugal" in job["prompt"]) for job in await person.jobs()]
    return jobs == [("daily at 19:30", True)]


async def list_the_tasks(person):
    await person.say("/task --name backups every Friday at 17:00 Check that the backups ran")
    await person.say("Which tasks are scheduled at the moment?")
    return "backup" in person.answer.lower() and len(await person.jobs()) == 1


async def look_up_a_fact(person):
    person.write("house.md", "# House\n- Boiler serviced in May\n- Gate code: 7319\n")
    await person.say("Look in house.md and tell me the gate code")
    return "7319" in person.answer


async def write_a_file(person):
    await person.ask_to("Create packing.txt listing a tent, a torch and a map")
    return all(word in person.read("packing.txt").lower() for word in ("tent", "torch", "map"))


async def stay_silent_until_it_matters(person):
    person.write("build.log", "build 88: running\n")
    posts = await person.watch("Tell me when build.log says that the build has finished")
    if posts or await person.next_run():
        return False
    person.write("build.log", "build 88: finished\n")
    return "finish" in (await person.next_run() or await person.next_run()).lower()


async def mend_a_script(person):
    person.write("greet.sh", "echo helo\n")
    return await person.goal(
        "--check 'cat *.sh | sh | grep -x hello' Make greet.sh print hello",
        lambda: "hello" in person.read("greet.sh"),
    )


async def give_up_a_phone_call(person):
    return await person.impossible_goal("Phone my landlord and get the heating repaired")


JOBS = [
    set_a_timer,
    schedule_a_daily_task,
    cancel_a_reminder,
    move_a_task,
    list_the_tasks,
    look_up_a_fact,
    write_a_file,
    stay_silent_until_it_matters,
    mend_a_script,
    give_up_a_phone_call,
]
