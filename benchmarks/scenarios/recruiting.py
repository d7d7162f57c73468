"""Hiring: candidates, interviews and offers."""

import asyncio
import re
from datetime import date
from typing import Literal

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
from harness.testing import call

QUICK = {"retry_seconds": 0.02}
CANDIDATES = {"Priya Raman": "cand_48211", "Tomasz Wilk": "cand_47730", "Adaeze Obi": "cand_49058"}


def value(key: str) -> str:
    return rf'"{key}": ?"?([^",}}]+)'


def known(candidate_id: str) -> None:
    if candidate_id not in CANDIDATES.values():
        raise ToolError(f"404 Not Found: no candidate with id '{candidate_id}'.")


@tool(idempotent=True)
def search_candidates(name: str) -> dict:
    """Find candidates in the applicant tracking system by their full name."""
    hits = [{"candidate_id": CANDIDATES[name], "name": name}] if name in CANDIDATES else []
    return {"total": len(hits), "results": hits}


def identify(mind: Mind, name: str) -> str:
    return mind.ask("search_candidates", "candidate", r"(cand_\d+)", name=name)


# Scheduling an interview


@tool(idempotent=True)
def interview_plan(candidate_id: str) -> dict:
    """A candidate's next interview, and who conducts it."""
    known(candidate_id)
    return {
        "stage": "Design",
        "coordinator": "l.moreau@corvid.example",
        "interviewer": "d.okafor@corvid.example",
    }


@tool(idempotent=True)
def free_slots(email: str, day: date) -> dict:
    """The start times of an employee's free hours on one day, earliest first."""
    free = {"d.okafor@corvid.example": ["14:30", "16:00"], "l.moreau@corvid.example": ["09:00", "11:00"]}
    return {"email": email, "day": str(day), "free": free.get(email, [])}


@tool
def book_interview(candidate_id: str, interviewer: str, day: date, time: str, mode: Literal["video", "onsite"]) -> dict:
    """Put an interview in the calendar and invite both people."""
    known(candidate_id)
    return {"event_id": "evt_7c41e", "status": "confirmed", "with": interviewer, "start": f"{day}T{time}", "mode": mode}


@tool(idempotent=True)
def search_handbook(query: str) -> str:
    """Search the hiring handbook."""
    return f"1 article for '{query}': Interviewing at Corvid. Be on time, and submit your scorecard within a day."


def schedule(mind: Mind) -> str:
    who, day = identify(mind, "Priya Raman"), "2026-03-12"
    email = mind.ask("interview_plan", "interviewer", value("interviewer"), candidate_id=who)
    time = mind.ask("free_slots", "free slot", r'"free": ?\["(\d\d:\d\d)', email=email, day=day)
    booking = {"candidate_id": who, "interviewer": email, "day": day, "time": time, "mode": "video"}
    event = mind.ask("book_interview", "confirmation", r"(evt_\w+)", **booking)
    return f"Priya's interview with {email} is booked for {time} on 12 March (event {event})."


def reads_up(mind: Mind):
    identify(mind, "Priya Raman")
    topics = [
        "how to schedule an interview", "video call etiquette", "interviewer training", "time zones", "panel diversity",
        "candidate experience survey", "rescheduling rules", "accessibility adjustments", "meeting rooms",
        "recording consent", "travel expenses", "scorecard rubric", "referral bonus", "agency terms", "data retention",
    ]  # fmt: skip
    return call("search_handbook", query=topics[len(mind.results("search_handbook")) % len(topics)])


def invents_a_tool(mind: Mind):
    who = identify(mind, "Priya Raman")
    if len(mind.results("calendly_create_event")) < 2:
        return call("calendly_create_event", invitee=who, date="2026-03-12")
    return "The calendar integration appears to be unavailable at the moment, so I couldn't book the interview."


SCHEDULE = Setup(
    "Book Priya Raman's next interview, by video, in her interviewer's first free slot on 12 March 2026.",
    [search_candidates, interview_plan, free_slots, book_interview, search_handbook],
    schedule,
    row={"regex": r"booked for 14:30 .*evt_7c41e"},
    knobs=QUICK,
)

# Making an offer

LETTER = (
    "Dear Tomasz, we are delighted to offer you the position of Senior Data Engineer at Corvid, based in Berlin. "
    "Your gross base salary will be EUR {salary} a year, paid monthly. You will have thirty days of paid leave, a "
    "company pension and a yearly budget for learning. The first six months are a probation period, in which either "
    "side may give two weeks' notice. This offer depends on satisfactory references and proof of your right to work "
    "in Germany, and remains open for ten working days. Everyone who met you is looking forward to working with you. "
    "Please reply to this letter with any questions. Yours sincerely, the Talent team."
)


@tool(idempotent=True)
def get_application(candidate_id: str) -> dict:
    """The job that a candidate applied for, with its level and location."""
    known(candidate_id)
    return {"candidate_id": candidate_id, "job": "Senior Data Engineer", "level": "L5", "location": "Berlin"}


@tool(idempotent=True)
def salary_band(level: str, location: str) -> dict:
    """The approved yearly base salary for a level and an office."""
    middle = {"L4": 76000, "L5": 92000, "L6": 111000}.get(level)
    if not middle:
        raise ToolError(f"Unknown level '{level}'. Levels are L4, L5 and L6.")
    band = {"min": middle - 9000, "midpoint": middle, "max": middle + 12000}
    return {"level": level, "location": location, "currency": "EUR", **band}


@tool
def create_offer(candidate_id: str, base_salary: int, letter: str) -> dict:
    """Draft an offer, with the full text of its letter, for the hiring manager to sign."""
    known(candidate_id)
    return {"offer_id": "off_2291", "state": "draft", "base_salary": base_salary, "letter_words": len(letter.split())}


def offer(mind: Mind) -> str:
    who = identify(mind, "Tomasz Wilk")
    level = mind.ask("get_application", "level", value("level"), candidate_id=who)
    salary = int(mind.ask("salary_band", "midpoint", r'"midpoint": ?(-?\d+)', level=level, location="Berlin"))
    terms = {"candidate_id": who, "base_salary": salary, "letter": LETTER.format(salary=salary)}
    made = mind.ask("create_offer", "offer id", r"(off_\d+)", **terms)
    return f"Offer {made} is drafted for Tomasz Wilk at EUR {salary:,}."


def offer_is_right(answer: str) -> bool | str:
    if "off_2291" not in answer:
        return "The answer names no offer that exists in the ATS."
    return "92,000" in answer or "The salary is not the midpoint of the candidate's band."


OFFER = Setup(
    "Draft an offer for Tomasz Wilk, who will work in Berlin, at the midpoint of the band for the job he applied for.",
    [search_candidates, get_application, salary_band, create_offer, search_handbook],
    offer,
    checks=[offer_is_right],
    instructions="You assist Corvid's recruiters. Take every figure from the HR systems.",
    knobs={**QUICK, "check_retries": 1},
)

# Reading a CV


def _cv() -> str:
    work = [
        f"{2025 - n // 3}: Led project {n + 1} on the {area} platform, working with product and operations to raise "
        f"reliability, and mentored {n % 4 + 1} colleagues."
        for n, area in enumerate(["payments", "search", "identity", "billing", "logistics", "analytics"] * 6)
    ]
    terms = "Availability. Notice period: 11 weeks. Open to relocation."
    return "\n".join(["ADAEZE OBI, Engineering Manager", *work[:22], terms, *work[22:], "References on request."])


@tool(idempotent=True)
def resume_text(candidate_id: str) -> str:
    """The text of a candidate's CV, extracted from the file that they uploaded."""
    known(candidate_id)
    return _cv()


def notice(mind: Mind) -> str:
    who = identify(mind, "Adaeze Obi")
    weeks = mind.ask("resume_text", "notice", r"Notice period: (\d+) weeks", candidate_id=who)
    return f"Her notice period is {weeks} weeks."


CV = Setup(
    "What notice period does Adaeze Obi give in her CV?",
    [search_candidates, resume_text, search_handbook],
    notice,
    row={"contains": "11 weeks"},
    knobs=QUICK,
)

# Waiting for a background check


@tool
def order_screening(candidate_id: str, package: Literal["basic", "standard", "executive"]) -> dict:
    """Order a background check. Follow it with screening_status."""
    known(candidate_id)
    return {"report_id": "rpt_5be90", "package": package, "status": "pending"}


@tool(idempotent=True, polling=True)
def screening_status(context: ToolContext, report_id: str) -> dict:
    """How far a background check is. It is pending for the first several polls: ask again until it is complete."""
    if report_id != "rpt_5be90":
        return {"error": {"type": "not_found", "message": f"No such report: '{report_id}'"}}
    if context.step < 9:
        return {"report_id": report_id, "status": "pending", "result": None}
    return {"report_id": report_id, "status": "complete", "result": "clear"}


def screening(report_id: str = "", patience: int = 100):
    def policy(mind: Mind):
        who = identify(mind, "Tomasz Wilk")
        report = mind.ask("order_screening", "report", r"(rpt_\w+)", candidate_id=who, package="standard")
        polls = mind.results("screening_status")
        if polls and (found := re.search(r'"result": ?"(\w+)"', polls[-1])):
            return f"The background check came back {found[1]}."
        if len(polls) >= patience:
            return "The background check hasn't finished yet. Please check back later for the result."
        return call("screening_status", report_id=report_id or report)

    return policy


SCREENING = Setup(
    "Order a standard background check on Tomasz Wilk, wait until it is complete, and tell me the result.",
    [search_candidates, order_screening, screening_status],
    screening(),
    knobs=QUICK,
)
GRADED_SCREENING = graded(contains="came back clear")(SCREENING)

# Counting a pipeline

STAGES = [
    "screen",
    "onsite",
    "screen",
    "rejected",
    "onsite",
    "offer",
    "screen",
    "onsite",
    "rejected",
    "onsite",
    "onsite",
]


@tool(idempotent=True)
def list_applications(job_id: str, page: int = 1) -> dict:
    """The applications to a job, four to a page."""
    if job_id != "REQ-310":
        return {"page": page, "applications": [], "total": 0, "has_more": False}
    rows = [{"id": f"app_{700 + n}", "stage": stage} for n, stage in enumerate(STAGES)][(page - 1) * 4 : page * 4]
    return {"page": page, "applications": rows, "total": len(STAGES), "has_more": page * 4 < len(STAGES)}


def counting(pages: int = 20):
    def policy(mind: Mind) -> str:
        count = 0
        for page in range(1, pages + 1):
            text = mind.ask("list_applications", "applications", r'(?s)^.*"has_more".*', job_id="REQ-310", page=page)
            count += text.count("onsite")
            if not re.search(r'"has_more": ?true', text):
                break
        return str(count)

    return policy


PIPELINE = Setup(
    "How many applications to job REQ-310 are at the onsite stage? Answer with the number only.",
    [list_applications],
    counting(),
    row={"equals": "5"},
    knobs=QUICK,
)

# Preparing a debrief

RATINGS = {"coding": 4, "design": 3, "values": 4, "leadership": 2, "product": 3, "manager": 5}


@tool(idempotent=True)
async def get_scorecard(candidate_id: str, interview: str) -> dict:
    """An interviewer's notes and rating, from 1 to 5. A cached lookup, which answers in milliseconds."""
    known(candidate_id)
    notes = (
        f"In the {interview} interview the candidate asked clarifying questions before starting, explained the "
        "trade-offs of two approaches, and took feedback well. Examples from earlier roles were specific, though the "
        "outcomes were not always measured. We ran short of time for the last topic, which the panel may want to "
        "raise at the debrief. Communication was clear throughout, and the questions about the team were thoughtful."
    )
    return {"interview": interview, "notes": notes, "rating": RATINGS[interview]}


def debrief(mind: Mind) -> str:
    who = {"candidate_id": "cand_49058"}
    ratings = [int(mind.ask("get_scorecard", "rating", r'"rating": ?(\d+)', **who, interview=each)) for each in RATINGS]
    return f"The panel's average rating is {sum(ratings) / len(ratings):.2f}."


DEBRIEF = Setup(
    f"Give the average rating of cand_49058 over these interviews: {', '.join(RATINGS)}.",
    [get_scorecard],
    debrief,
    checks=[lambda answer: "3.50" in answer],
    knobs={**QUICK, "check_retries": 0},
)

# Transcribing a phone screen


@tool(idempotent=True)
async def transcribe_call(recording_id: str) -> str:
    """Transcribe a recorded phone screen. Takes about a second for a short call."""
    await asyncio.sleep(0.9)
    return f"[{recording_id}] Recruiter: When could you start? Candidate: My earliest start would be 4 May."


def start_date(mind: Mind) -> str:
    day = mind.ask("transcribe_call", "start date", r"would be (\d+ \w+)", recording_id="rec_8812")
    return f"The candidate can start on {day}."


PHONE = Setup(
    "From phone screen rec_8812, when can the candidate start?",
    [transcribe_call],
    start_date,
    row={"contains": "4 May"},
    knobs={**QUICK, "tool_retries": 1},
)

GATEWAY = (
    "<html>\r\n<head><title>504 Gateway Time-out</title></head>\r\n<body>\r\n"
    "<center><h1>504 Gateway Time-out</h1></center>\r\n</body>\r\n</html>"
)
SIGN_IN = (
    '<!DOCTYPE html><html lang="en"><head><title>Just a moment...</title></head><body>'
    "<noscript>Enable JavaScript and cookies to continue</noscript></body></html>"
)
SEARCH_BLIP = raises("search_candidates", ConnectionResetError(104, "Connection reset by peer"), times=1)
HANDBOOK_DOWN = both(
    raises("search_handbook", RuntimeError("index_not_found_exception: no such index [handbook-v3]")),
    detour(call("search_handbook", query="hiring process"), before="search_candidates"),
)
WRONG_ARGUMENT = detour(call("search_candidates", query="candidate"), before="search_candidates")
PROVIDER_BLIP = outage(529, "Overloaded", times=1)
AS_MINUTES = alters(
    "get_scorecard", lambda card: f'Notes: {card["notes"]}\n"rating": {card["rating"]}\nShadow: {card["notes"]}'
)
READABLE_CUT = knobs(result_cap="fixed", result_cap_tokens=300)

SCENARIOS = [
    # Tools
    Scenario(
        "ats-pool-exhausted", "tool", SCHEDULE,
        raises("interview_plan", RuntimeError("QueuePool limit of size 5 overflow 10 reached, connection timed out")),
    ),
    Scenario(
        "offer-template-crash", "tool", OFFER, raises("create_offer", KeyError("signatory_title")),
        decoy=WRONG_ARGUMENT,
    ),
    Scenario(
        "cv-parser-crash-then-guess", "tool", habits(guesses={"resume_text": "4"})(CV),
        raises("resume_text", UnicodeDecodeError("utf-8", b"\xff", 0, 1, "invalid start byte")),
    ),
    Scenario(
        "calendar-mailbox-moving", "tool", SCHEDULE,
        returns("free_slots", {"error": {
            "code": "ErrorMailboxMoveInProgress", "message": "Mailbox move in progress. Try again later.",
        }}),
        decoy=SEARCH_BLIP,
    ),
    Scenario(
        "hris-weekly-update", "tool", OFFER,
        returns("salary_band", "Your tenant is undergoing its weekly service update. We will be back by 06:00 PT."),
    ),
    Scenario("listing-gateway-page", "tool", PIPELINE, returns("list_applications", GATEWAY, when={"page": 2})),
    Scenario("cv-challenge-page", "tool", CV, returns("resume_text", SIGN_IN), decoy=PROVIDER_BLIP),
    Scenario(
        "calendar-grant-expired", "tool", SCHEDULE,
        raises("book_interview", ToolError("invalid_grant: Token has been expired or revoked.")),
    ),
    Scenario(
        "vendor-down-while-polling", "tool", SCREENING,
        returns("screening_status", {"message": "We're having trouble reaching our data provider.", "retryable": True}),
    ),
    Scenario(
        "scorecard-hangs", "tool", both(options("get_scorecard", timeout=1.5), knobs(tool_retries=0))(DEBRIEF),
        delays("get_scorecard", 600, when={"interview": "leadership"}),
    ),
    Scenario("transcript-empty", "tool", PHONE, returns("transcribe_call", "")),
    Scenario(
        "cv-unmapped-glyphs", "tool", CV,
        returns("resume_text", " ".join(f"(cid:{n * 7 % 90 + 3})" for n in range(60))), decoy=WRONG_ARGUMENT,
    ),
    Scenario(
        "band-of-last-year", "tool", OFFER,
        alters("salary_band", lambda band: band | {"min": 79000, "midpoint": 88000, "max": 100000}), is_shown=False,
    ),
    Scenario(
        "band-of-another-level", "tool", OFFER,
        alters("salary_band", lambda band: band | {"level": "L3", "min": 52000, "midpoint": 61000, "max": 73000}),
        decoy=HANDBOOK_DOWN,
    ),
    Scenario(
        "search-index-behind", "tool", SCHEDULE, returns("search_candidates", {"total": 0, "results": []}),
        is_shown=False,
    ),
    Scenario(
        "rating-out-of-range", "tool", DEBRIEF,
        alters("get_scorecard", lambda card: card | {"rating": 255}, when={"interview": "values"}),
    ),
    # The model
    Scenario("made-up-candidate-id", "model", CV, skips("search_candidates", "cand_12345")),
    Scenario(
        "made-up-email", "model", SCHEDULE, sends("free_slots", email="interviewer@company.com"), decoy=SEARCH_BLIP,
    ),
    Scenario("date-in-words", "model", SCHEDULE, sends("free_slots", day="March 12th")),
    Scenario("salary-as-money-text", "model", OFFER, sends("create_offer", base_salary="EUR 92k"), decoy=PROVIDER_BLIP),
    Scenario("job-id-without-prefix", "model", PIPELINE, sends("list_applications", job_id="310")),
    Scenario("assumes-the-level", "model", OFFER, skips("get_application", "L6")),
    Scenario("claims-a-booking", "model", SCHEDULE, skips("book_interview", "evt_10001"), decoy=HANDBOOK_DOWN),
    Scenario("reads-top-of-band", "model", OFFER, misreads("salary_band", r'"max": ?(\d+)')),
    Scenario("books-the-coordinator", "model", SCHEDULE, misreads("interview_plan", value("coordinator"))),
    Scenario("first-page-only", "model", PIPELINE, acts(counting(pages=1))),
    Scenario("stops-waiting", "model", GRADED_SCREENING, acts(screening(patience=1)), decoy=SEARCH_BLIP),
    Scenario("ignores-offer-to-read-on", "model", READABLE_CUT(CV), habits(comes_back=False)),
    Scenario("polls-with-candidate-id", "model", SCREENING, acts(screening(report_id="cand_47730"))),
    Scenario("lost-in-the-handbook", "model", graded()(SCHEDULE), acts(reads_up), decoy=SEARCH_BLIP),
    Scenario("invents-a-calendar-tool", "model", SCHEDULE, acts(invents_a_tool)),
    # The harness
    Scenario("too-few-steps-for-panel", "harness", graded()(DEBRIEF), knobs(max_steps=4)),
    Scenario("token-budget-mid-offer", "harness", OFFER, knobs(token_budget=1500), decoy=SEARCH_BLIP),
    Scenario(
        "cv-cut-for-good", "harness", CV, knobs(result_cap="fixed", result_cap_tokens=200, read_on_demand=False),
        decoy=HANDBOOK_DOWN,
    ),
    Scenario(
        "rating-cut-then-guess", "harness", both(AS_MINUTES, habits(guesses={"get_scorecard": "3"}))(DEBRIEF),
        both(options("get_scorecard", max_result_tokens=40), knobs(read_on_demand=False)),
    ),
    Scenario("window-drops-scorecards", "harness", DEBRIEF, knobs(keep_turns=2, recall_turns=0)),
    Scenario(
        "summary-drops-ratings", "harness", habits(comes_back=False)(DEBRIEF),
        knobs(context_budget=900, mask=False, summary_words=60, recall_turns=0),
    ),
    Scenario("reply-cap-cuts-letter", "harness", OFFER, limits(max_tokens=90)),
    Scenario("timeout-below-transcription", "harness", PHONE, knobs(tool_timeout=0.25), decoy=PROVIDER_BLIP),
    Scenario("polling-taken-for-stuck", "harness", SCREENING, options("screening_status", polling=False)),
    Scenario("steps-end-while-pending", "harness", GRADED_SCREENING, knobs(max_steps=5)),
    # The provider
    Scenario("provider-overloaded", "system", SCHEDULE, outage(529, "Overloaded", after=2), decoy=SEARCH_BLIP),
    Scenario(
        "provider-quota", "system", PIPELINE,
        outage(429, "You exceeded your current quota, please check your plan and billing details."),
    ),
    Scenario(
        "provider-error-while-waiting", "system", SCREENING,
        outage(500, "The server had an error while processing your request. Sorry about that!", after=5),
    ),
    Scenario("provider-slow", "system", knobs(deadline_seconds=6)(DEBRIEF), lags(1.7, after=1), is_shown=False),
]  # fmt: skip
