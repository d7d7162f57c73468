"""A college's enrolment and timetable office. Written without sight of the blame rules."""

import asyncio
from typing import Any

from benchmarks.scenarios import (
    Mind,
    Scenario,
    Setup,
    acts,
    alters,
    both,
    delays,
    detour,
    graded,
    habits,
    knobs,
    lags,
    limits,
    misreads,
    options,
    outage,
    raises,
    returns,
    sends,
    skips,
)
from harness import ToolContext, ToolError, tool
from harness.testing import Line, call

STUDENTS = {"S-48213": "Imogen Achebe", "S-48377": "Tomas Lindqvist"}
SEATS = {"20417": 0, "20418": 6}
SIZES = {"CHEM110": 84, "HIST140": 31, "MATH125": 112, "ECON101": 96, "PHIL160": 27, "BIOL204": 48}


@tool(idempotent=True)
def find_student(name: str) -> str:
    """Find a student's number from their full name."""
    found = [f"{number} | {each} | year 2 | no holds" for number, each in STUDENTS.items() if each == name]
    return "\n".join([f"{len(found)} match(es)", *found])


@tool(idempotent=True)
def list_sections(course: str, term: str) -> dict[str, Any]:
    """List a course's sections with their free seats. The term is written like 2026FA or 2027SP."""
    year = int(term[:4])
    sections = [{"crn": crn, "seats_free": free} for crn, free in SEATS.items()]
    return {"course": course, "year": year, "sections": sections if course in SIZES else []}


@tool
def enrol(student: str, crn: str) -> str:
    """Enrol a student, by number, in a section that has a free seat. Returns the receipt."""
    name = STUDENTS[student]
    if not SEATS[crn]:
        raise ToolError(f"Section {crn} is closed: 24 of 24 seats are taken.")
    return f"Enrolled {name} in {crn}. Receipt ENR-{student[2:]}-{crn}"


@tool(idempotent=True)
def class_size(course: str) -> str:
    """Say how many students are on a course this term."""
    return f"{course}: waitlisted=9; enrolled={SIZES[course]}"


@tool(idempotent=True)
def find_room(seats: int, day: str) -> dict[str, Any]:
    """Find the smallest free room with at least this many seats. The day is YYYY-MM-DD."""
    room, capacity = ("Darwin-LT2", 90) if seats > 20 else ("Keats-014", 20)
    return {"day": day, "room": room, "capacity": capacity}


@tool
def book_room(room: str, day: str) -> str:
    """Book a room for an exam. The day is YYYY-MM-DD. Returns the booking's reference."""
    if not day.startswith("2027-"):
        return f"Not booked. We could not process the date '{day}'."
    return f"Booked for {day}, ref RB/{room}/311"


@tool(idempotent=True)
def transcript(student: str) -> str:
    """Give a student's modules, and the total of credits earned."""
    return f"Transcript of {STUDENTS[student]}\nCredits attempted: 135\nCredits earned: 120\nStanding: good"


@tool(idempotent=True)
def regulations(faculty: str) -> str:
    """Give a faculty's academic regulations in full, with its deadlines."""
    rules = [f"{n}. Petitions under schedule {n} go in writing to the {faculty} board of studies." for n in range(160)]
    rules[80] = "80. The last day to withdraw without penalty is 19 March."
    return "\n".join(rules)


@tool(idempotent=True, polling=True)
def solver_status(context: ToolContext, job: str) -> str:
    """Say how far a timetabling job is. Ask again until it is finished."""
    if context.step < 6:
        return f"{job}: solving, ask again shortly"
    return f"{job}: finished, published as draft-14"


@tool(idempotent=True)
async def clash_report(term: str) -> str:
    """Count the clashes in a term's timetable. It scans every enrolment, which takes about 0.3 s."""
    await asyncio.sleep(0.3)
    return f"Scanned 9,412 enrolments for {term}; clashes found: 17"


@tool
def post_notice(course: str, text: str) -> str:
    """Send a notice to everybody on a course."""
    return f"Notice N-902 sent to {SIZES[course]} students"


@tool(idempotent=True)
def campus_news() -> str:
    """Give today's campus announcements."""
    return "The library closes at 18:00 today."


def enrolling(mind: Mind) -> Line:
    student = mind.ask("find_student", "student number", r"S-\d+", name="Imogen Achebe")
    pattern = r'"crn": ?"(\d+)", ?"seats_free": ?[1-9]'
    crn = mind.ask("list_sections", "open section", pattern, course="BIOL204", term="2027SP")
    receipt = mind.ask("enrol", "receipt", r"ENR-[\d-]+", student=student, crn=crn)
    return f"Imogen is enrolled. The receipt is {receipt}."


def booking(mind: Mind) -> Line:
    size = mind.ask("class_size", "class size", r"enrolled=(\d+)", course="CHEM110")
    room = mind.ask("find_room", "room", r'"room": ?"([\w-]+)"', seats=int(size), day="2027-05-12")
    reference = mind.ask("book_room", "reference", r"RB/\S+", room=room, day="2027-05-12")
    return f"The exam is booked under {reference}."


def crediting(mind: Mind) -> Line:
    student = mind.ask("find_student", "student number", r"S-\d+", name="Tomas Lindqvist")
    earned = mind.ask("transcript", "credits", r"earned: (\d+)", student=student)
    return f"Tomas has earned {earned} credits."


def advising(mind: Mind) -> Line:
    day = mind.ask("regulations", "withdraw", r"without penalty is (\d+ \w+)", faculty="Science")
    return f"The last day is {day}."


def waiting(mind: Mind) -> Line:
    if any("draft-14" in each for each in mind.results("solver_status")):
        return "The timetable is out as draft-14."
    return call("solver_status", job="TT-88")


def scanning(mind: Mind) -> Line:
    count = mind.ask("clash_report", "clash count", r"found: (\d+)", term="2027SP")
    return f"There are {count} clashes."


def _sizes(mind: Mind) -> list[int]:
    return [int(mind.ask("class_size", "enrolled", r"enrolled=(\d+)", course=each)) for each in SIZES]


def counting(mind: Mind) -> Line:
    return f"The total is {sum(_sizes(mind))}."


def notifying(mind: Mind) -> Line:
    text = " ".join(f"In week {week} the lecture moves to Darwin-LT2 at the usual time." for week in range(1, 13))
    notice = mind.ask("post_notice", "notice number", r"N-\d+", course="HIST140", text=text)
    return f"Sent as {notice}."


def dropping_one(mind: Mind) -> Line:
    return f"The total is {sum(_sizes(mind)[:-1])}."


def rechecking(mind: Mind) -> Line:
    mind.ask("find_student", "student number", r"S-\d+", name="Imogen Achebe")
    return call("find_student", name="Imogen Achebe")


def browsing(mind: Mind) -> Line:
    return call("list_sections", course=f"BIO-{200 + len(mind.results('list_sections'))}", term="2027SP")


def claiming(mind: Mind) -> Line:
    mind.ask("find_student", "student number", r"S-\d+", name="Imogen Achebe")
    return "Imogen is enrolled. The receipt is ENR-00001."


def has_reference(answer: str) -> bool | str:
    return "RB/" in answer or "The answer has no booking reference."


def _office(task: str, tools: list[Any], policy: Any, expected: str) -> Setup:
    instructions = "You work in the registry of Harrowgate College. Take facts from the tools."
    return Setup(
        task,
        [*tools, campus_news],
        policy,
        row={"contains": expected},
        instructions=instructions,
        knobs={"retry_seconds": 0.02},
    )


ENROL = _office(
    "Enrol Imogen Achebe in an open section of BIOL204 for spring 2027, and give me the receipt.",
    [find_student, list_sections, enrol],
    enrolling,
    "ENR-48213-20418",
)
EXAM = _office(
    "Book a room that seats everyone enrolled on CHEM110 for their exam on 12 May 2027.",
    [class_size, find_room, book_room],
    booking,
    "RB/Darwin-LT2/",
)
CHECKED_EXAM = graded(has_reference)(EXAM)
CREDITS = _office("How many credits has Tomas Lindqvist earned?", [find_student, transcript], crediting, "120 credits")
RULES = _office("What is the last day to withdraw without penalty in Science?", [regulations], advising, "19 March")
SOLVER = _office(
    "Wait for timetabling job TT-88, and tell me which draft it publishes.", [solver_status], waiting, "draft-14"
)
CLASHES = _office("How many clashes are in the 2027SP timetable?", [clash_report], scanning, "17 clashes")
CENSUS = _office(f"Add up the enrolments of {', '.join(SIZES)}.", [class_size], counting, "398")
NOTICE = _office(
    "Tell HIST140, week by week, that lectures in weeks 1 to 12 move to Darwin-LT2.", [post_notice], notifying, "N-902"
)

SIGN_IN = "<!doctype html><title>Harrowgate Single Sign-On</title><form action='/idp/login'>Staff sign in</form>"
BLIP = outage(502, "Bad gateway", times=1)


def _news_crashes(before: str) -> Any:
    return both(raises("campus_news", OSError("feed.xml: stale file handle")), detour(call("campus_news"), before))


def _news_is_cut(before: str) -> Any:
    news = returns("campus_news", "The rowing club meets at the boathouse. " * 200)
    return both(news, options("campus_news", max_result_tokens=80), detour(call("campus_news"), before))


def _slip(before: str) -> Any:
    return detour(call("academic_calendar", year=2027), before)


SCENARIOS = [
    # Tools
    Scenario(
        "records-in-nightly-batch",
        "tool",
        ENROL,
        returns("find_student", "Student records are offline for end-of-day processing until 06:00."),
    ),
    Scenario("sign-in-page", "tool", CREDITS, returns("transcript", SIGN_IN), decoy=_slip("find_student")),
    Scenario(
        "database-sessions-spent",
        "tool",
        ENROL,
        raises("enrol", ToolError("ORA-00018: maximum number of sessions exceeded")),
    ),
    Scenario(
        "soap-fault",
        "tool",
        CHECKED_EXAM,
        returns(
            "book_room",
            "<soap:Fault><faultcode>soap:Server</faultcode>"
            "<faultstring>Object reference not set to an instance of an object.</faultstring></soap:Fault>",
        ),
        decoy=BLIP,
    ),
    Scenario(
        "null-grade-crash",
        "tool",
        CREDITS,
        raises("transcript", TypeError("unsupported operand type(s) for +: 'int' and 'NoneType'")),
    ),
    Scenario(
        "room-search-hangs", "tool", options("find_room", timeout=0.15)(EXAM), delays("find_room", 20), is_shown=False
    ),
    Scenario(
        "licence-lapsed",
        "tool",
        CLASHES,
        returns("clash_report", {"rc": 41, "rows": None, "note": "Scheduler site licence lapsed on 31 December"}),
        decoy=_news_is_cut("clash_report"),
    ),
    Scenario("own-section-disowned", "tool", ENROL, raises("enrol", ToolError("Invalid CRN 20418: no such section."))),
    Scenario("empty-transcript-body", "tool", CREDITS, returns("transcript", ""), decoy=BLIP),
    Scenario(
        "another-students-transcript",
        "tool",
        CREDITS,
        returns("transcript", "Transcript of Imogen Achebe\nCredits attempted: 90\nCredits earned: 75\nStanding: good"),
    ),
    Scenario(
        "room-too-small", "tool", EXAM, returns("find_room", {"day": "2027-05-12", "room": "Keats-014", "capacity": 20})
    ),
    Scenario(
        "unfilled-template",
        "tool",
        CENSUS,
        returns("class_size", "ECON101: waitlisted=${wl}; enrolled=${count}", when={"course": "ECON101"}),
        decoy=_slip("class_size"),
    ),
    Scenario(
        "replica-behind",
        "tool",
        CENSUS,
        alters("class_size", lambda text: text.replace("=112", "=104")),
        is_shown=False,
    ),
    Scenario("index-lost-a-student", "tool", ENROL, returns("find_student", "0 match(es)"), is_shown=False),
    Scenario(
        "service-account-expired",
        "tool",
        NOTICE,
        returns("post_notice", "535 5.7.139 Authentication unsuccessful, the password of svc-registry has expired"),
    ),
    # The model
    Scenario("invented-student-number", "model", ENROL, skips("find_student", "S-10001")),
    Scenario("term-in-words", "model", ENROL, sends("list_sections", term="Spring 2027"), decoy=BLIP),
    Scenario("picks-the-full-section", "model", ENROL, misreads("list_sections", r'"crn": ?"(\d+)"')),
    Scenario(
        "attempted-for-earned",
        "model",
        CREDITS,
        misreads("transcript", r"attempted: (\d+)"),
        decoy=_news_crashes("find_student"),
    ),
    Scenario("waitlist-for-class", "model", EXAM, misreads("class_size", r"waitlisted=(\d+)")),
    Scenario(
        "date-with-slashes",
        "model",
        CHECKED_EXAM,
        sends("book_room", day="12/05/2027"),
        decoy=_news_is_cut("class_size"),
    ),
    Scenario(
        "sum-drops-a-course",
        "model",
        CENSUS,
        acts(dropping_one),
        decoy=raises("class_size", ConnectionResetError("reset by peer"), times=1),
    ),
    Scenario("looks-up-forever", "model", ENROL, acts(rechecking)),
    Scenario("tries-code-after-code", "model", ENROL, acts(browsing)),
    Scenario("claims-without-enrolling", "model", ENROL, acts(claiming), decoy=_news_crashes("find_student")),
    Scenario("deadline-from-memory", "model", RULES, skips("regulations", "1 April")),
    Scenario("respells-the-name", "model", CREDITS, sends("find_student", name="Thomas Lindquist")),
    Scenario("seats-in-words", "model", EXAM, sends("find_room", seats="eighty-four")),
    Scenario("name-for-number", "model", CREDITS, sends("transcript", student="Tomas Lindqvist")),
    Scenario(
        "drops-a-digit-of-seats", "model", graded(lambda answer: "Darwin" in answer)(EXAM), sends("find_room", seats=8)
    ),
    # The harness
    Scenario("too-few-steps", "harness", CENSUS, knobs(max_steps=4)),
    Scenario("steps-end-while-waiting", "harness", SOLVER, knobs(max_steps=4)),
    Scenario(
        "waiting-taken-for-stuck",
        "harness",
        SOLVER,
        both(options("solver_status", polling=False), knobs(stuck_repeats=2)),
    ),
    Scenario("timeout-under-stated-time", "harness", CLASHES, knobs(tool_timeout=0.1), decoy=_slip("clash_report")),
    Scenario(
        "cap-hides-the-rule",
        "harness",
        RULES,
        knobs(result_cap="fixed", read_on_demand=False),
        decoy=_news_crashes("regulations"),
    ),
    Scenario(
        "cut-then-guessed",
        "harness",
        habits(guesses={"regulations": "31 March"})(RULES),
        knobs(result_cap="fixed", result_cap_tokens=200, read_on_demand=False),
    ),
    Scenario("reply-cap-cuts-notice", "harness", NOTICE, limits(max_tokens=60)),
    Scenario("token-budget", "harness", CENSUS, knobs(token_budget=600), decoy=BLIP),
    Scenario("window-forgets-counts", "harness", CENSUS, knobs(keep_turns=2, recall_turns=0)),
    Scenario("deadline-under-stated-time", "harness", CLASHES, knobs(deadline_seconds=0.2)),
    Scenario(
        "answer-cut-short",
        "harness",
        graded(contains="enrol before term")(
            acts(lambda mind: "Pay the fees, see your tutor and choose your modules. " * 8 + "Then enrol before term.")(
                _office("Draft a reminder of what new students must do.", [], advising, "")
            )
        ),
        limits(max_tokens=30),
    ),
    # The provider
    Scenario(
        "overloaded-midway", "system", ENROL, outage(529, "Overloaded", after=2), decoy=_news_crashes("find_student")
    ),
    Scenario("rate-limited", "system", CENSUS, outage(429, "Rate limit reached for requests per minute", after=3)),
    Scenario(
        "engine-dies",
        "system",
        EXAM,
        outage(500, "EngineCore encountered an issue", after=2),
        decoy=_news_is_cut("class_size"),
    ),
    Scenario("provider-crawls", "system", knobs(deadline_seconds=4)(CREDITS), lags(8, after=1), is_shown=False),
]
