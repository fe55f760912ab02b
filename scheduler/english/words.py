"""The vocabulary: each word's usual spelling, and the classes of word that guide a reading."""

from calendar import day_name, month_name


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _numbered(words: str, start: int = 1, step: int = 1) -> dict[str, int]:
    return {word: start + step * index for index, word in enumerate(words.split())}


NUMBERS = _numbered(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen""",
    0,
) | _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
ORDINALS = _numbered(
    """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
) | {"thirtieth": 30}
LETTER_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}

# In a token, "@0" is Monday, "@0s" is Mondays, and "#1" is January.
_SPELLINGS = {
    "@0": "mon mondy monay",
    "@1": "tue tues teusday tuseday tusday",
    "@2": "wed weds wensday wednsday wendsday wedensday wednessday",
    "@3": "thu thur thurs thrusday thurday thirsday",
    "@4": "fri firday fridy",
    "@5": "sat saterday satuday",
    "@6": "sun sundy",
    "#2": "febuary",
    "#9": "sept",
    "second": "seconds sec secs",
    "minute": "minutes min mins minuts mintues minuets mns",
    "hour": "hours hr hrs",
    "day": "days",
    "week": "weeks wk wks",
    "fortnight": "fortnights",
    "month": "months mo mos mth mths",
    "quarter": "quarters qtr",
    "year": "years yr yrs",
    "today": "2day tdy",
    "tomorrow": """tmrw tmr tmw tmrow tmoro tomoz tomo tomoro tomorow tommorow tommorrow tomorro
        tomrrow tomorrw 2moro 2morrow 2mrw""",
    "tonight": "tonite 2nite tonigt tnite",
    "pm": "pn",
    "morning": "morn mornin",
    "afternoon": "arvo",
    "evening": "eve",
    "night": "nite",
    "noon": "midday noonish",
    "weekday": "workday wkday",
    "weekdays": "workdays wkdays",
    "weekend": "wknd wkend",
    "yearly": "annually",
    "every": "each evry ev evrey evey eveyr ervery everry",
    "next": "nxt",
    "coming": "upcoming",
    "until": "till til untill 'til 'till",
    "through": "thru",
    "except": "excluding excl skip skipping",
    "starting": "beginning commencing",
    "about": "around abt approx approximately roughly ~",
    "between": "btwn",
    "oclock": "o'clock",
    "christmas": "xmas",
    "please": "pls plz thanks thx",
    "a": "an",
    "at": "@",
    "and": "&",
    "-": "‐ ‑ – −",
}
SPELLING = {word: usual for usual, words in _SPELLINGS.items() for word in words.split()}
for _number, _name in enumerate(day_name):
    SPELLING |= {_name.lower(): f"@{_number}", f"{_name.lower()}s": f"@{_number}s"}
for _number, _name in enumerate(month_name[1:], 1):
    SPELLING |= {_name.lower(): f"#{_number}", _name[:3].lower(): f"#{_number}"}

OFTEN_MISSPELT = ("tomorrow", "tuesday", "wednesday", "thursday", "saturday")

# Short forms that are also everyday words or names.
HOMONYMS = _set("sun sat wed mon may march mar april june august jan eve tomo")
UNITS = _set("second minute hour day week fortnight month quarter year")
# These say when wherever they stand. The others may describe a thing: "the morning paper".
ADVERBS = _set("today tomorrow tonight yesterday ago am pm oclock ish everyday overmorrow later")
TIME_WORDS = (
    UNITS
    | ADVERBS
    | _set(
        """morning afternoon evening night mornings afternoons evenings nights noon midnight weekday
        weekdays weekend weekends weeknight weeknights hourly daily nightly weekly fortnightly
        monthly quarterly yearly biweekly bimonthly times twice lunch lunchtime dinner dinnertime
        breakfast teatime bedtime eod eow eom cob now sunrise sunset dawn dusk christmas easter
        halloween thanksgiving valentine's valentines holiday holidays payday spring summer autumn
        winter mwf overnight thing"""
    )
)
# Words for days and repeats in other languages, which must not be mistaken for the text.
FOREIGN = _set(
    """mañana manana hoy pasado cada todos lunes martes miércoles jueves viernes sábado domingo
    amanhã amanha hoje todas demain aujourd'hui soir matin chaque tous lundi mardi mercredi
    jeudi vendredi samedi dimanche morgen übermorgen heute jeden täglich uhr abends montag dienstag
    mittwoch donnerstag freitag samstag sonntag domani oggi stasera ogni vandaag elke jutro dzisiaj
    codziennie imorgon yarın besok завтра послезавтра сегодня каждый каждую ежедневно утра вечера
    понедельник вторник среду четверг пятницу субботу воскресенье сьогодні 明天 后天 今天 今晚 每天
    每周 下午 晚上 明日 今日 毎日 내일 오늘 매일 غدا कल"""
)

PREPOSITIONS = _set(
    """at on in by after before until through from past every except between during starting and or
    but not only within for of since till"""
)
DETERMINERS = _set(
    """the a this that next last other following coming my your his her our their some few couple
    half early late mid end start same current bank public working business -"""
)
# A schedule is complete where one of these follows it.
CONNECTORS = _set("to that about re please i we me if and so for with then , : ; . ! ? … - — \\n")
VERBS = _set(
    """add ask book bring buy call cancel change charge check clean collect cook do drink eat email
    feed fetch fill find finish fix get give go grab leave let list lock look make meet message move
    order pack pay phone pick ping post prepare put read remind renew ring run say search see send
    set show start stop stretch submit summarise summarize switch take tell text total turn wake
    wash water write"""
)
# These tie the time after them to the text: "a table for Friday".
BINDING = _set("for about of from re is are due than by to")
STATEMENTS = _set("that about is are it's starts opens closes have has")
TITLES = _set("mr mrs ms miss dr aunt auntie uncle")
OCCASIONS = _set("breakfast lunch dinner holiday")
# What follows "the 3rd" when it is no date.
COUNTED = _set("floor time page chapter item one dose draft round half place row line attempt")
MORNING_HINTS = _set("wake alarm breakfast sunrise morning")
EVENING_HINTS = _set("dinner supper bed bedtime sleep party pub drinks evening night tonight")
