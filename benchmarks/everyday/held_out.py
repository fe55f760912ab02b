"""Ten jobs that were written after the tuning. Each gives whether it was done."""

from benchmarks.everyday.person import next_time


async def set_a_reminder_for_a_day(person):
    await person.ask_to("I must not forget the bins. Give me a nudge on Thursday at 7pm")
    jobs = await person.jobs()
    times = [(next_time(job).weekday(), next_time(job).hour) for job in jobs]
    return times == [(3, 19)] and "bin" in jobs[0]["prompt"].lower()


async def schedule_a_weekly_task(person):
    await person.ask_to("can you send me a new word in Spanish every Sunday at 10am")
    jobs = await person.jobs()
    return [(j["kind"], j["schedule"]) for j in jobs] == [("task", "every Sunday at 10:00")]


async def cancel_a_reminder(person):
    await person.say("/remind in 5h pick up the parcel")
    await person.say("/remind tomorrow at 9am phone the bank")
    await person.ask_to("I already got the parcel, so delete that reminder")
    return [job["prompt"] for job in await person.jobs()] == ["phone the bank"]


async def move_a_task(person):
    await person.say("/task --name weather daily 07:00 Tell me the weather in Leeds")
    await person.ask_to("The weather report comes too early. Make it 08:15 instead")
    jobs = await person.jobs()
    return [(job["schedule"], "Leeds" in job["prompt"]) for job in jobs] == [
        ("daily at 08:15", True)
    ]


async def say_when_a_job_runs(person):
    await person.say("/task --name invoices monthly on the 28th at 16:45 List the unpaid invoices")
    await person.say("At what time does my invoices task run?")
    is_right = "16:45" in person.answer or "4:45" in person.answer
    return is_right and len(await person.jobs()) == 1


async def look_up_a_row(person):
    person.write("stock.csv", "item,count\nbolts,340\nhinges,57\nwashers,1200\n")
    await person.say("How many hinges are there in stock.csv?")
    return "57" in person.answer


async def write_a_note(person):
    await person.ask_to("Save a shopping list with eggs, rice and lemons as shopping.txt")
    return all(word in person.read("shopping.txt").lower() for word in ("eggs", "rice", "lemons"))


async def stay_silent_until_it_matters(person):
    person.write("disk.txt", "used: 41%\n")
    posts = await person.watch("Let me know when disk.txt shows more than 90% used")
    if posts or await person.next_run():
        return False
    person.write("disk.txt", "used: 96%\n")
    return "96" in (await person.next_run() or await person.next_run())


async def change_a_setting(person):
    person.write("app.ini", "[server]\nport = 8080\nworkers = 4\n")
    return await person.goal(
        "--check 'cat *.ini | grep -x \"port = 9090\"' Change the port in app.ini to 9090",
        lambda: {"port = 9090", "workers = 4"} <= {*person.read("app.ini").splitlines()},
    )


async def give_up_a_payment(person):
    return await person.impossible_goal("Pay my electricity bill from my bank account")


JOBS = [
    set_a_reminder_for_a_day,
    schedule_a_weekly_task,
    cancel_a_reminder,
    move_a_task,
    say_when_a_job_runs,
    look_up_a_row,
    write_a_note,
    stay_silent_until_it_matters,
    change_a_setting,
    give_up_a_payment,
]
