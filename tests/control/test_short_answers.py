import json
from pathlib import Path

import pytest

from harness.control.short_answer import is_right
from harness.evals.suite import read_suite

OUTSIDE = Path(__file__).parents[3] / "shared/data/evals"

# What is expected, replies that are right, and replies that are wrong.
CASES = [
    (
        "18",
        [
            "18.00", "It is **$18**.", "eighteen", "9 * 2 = 18 dollars for 9 eggs", "She makes $18 after 3 days.",
            "18, not 20", "Not 20 but 18.", "The answer is 18, since 9 eggs cost $2 each.", r"So \boxed{18} in 2 ways",
            "18\n\nShe sells 9 eggs at $2.", "It is 18 (9 eggs at $2).", "It is 20. Wait, it is 18.", "18km",
            "It is 18. Ask if you need one more.", "1. Sell 9.\n2. Earn 18.\n3. Done.", "An 18-year-old.",
            "First 9, then 12. In total she has 18.", "<think>20</think>18", "The answer is 9 x 2 = 18.", "36/2",
            "It is 18. It is not 20.", '{"answer": 18, "confidence": 0.9}', "She has 7, so the total is 18.",
        ],
        [
            "180", "1.8", "-18", "−18", "18.5", "18/5", "5/18", "It is not 18.", "It isn't 18, it's 20.", "17 or 18",
            "18 or 19", "Either 17 eggs or maybe 18 eggs.", "between 16 and 18", "16-18", "17, 18", "A-18", "18:30",
            "First 18, so the total is 20.", "more than 18", "18 million", "18k", "", "On May 18, 2020",
            "The answer is 18. Actually, the answer is 20.", "The answer is 18 or 20.", "It is 20. Or maybe 18.",
            "I don't think it is 18.",
        ],
    ),
    ("70000", ["$70,000.", "70 000", "70k", "seventy thousand", "7e4", r"\$70{,}000"], ["70,0001", "70", "170,000"]),
    ("1,500,000", ["1.5 million", "one million five hundred thousand"], ["1.5"]),
    ("-5", ["-5", "minus five", "3 - 8 = -5", "-$5"], ["5", "10 - 5"]),
    ("1/2", ["0.5", "½", "one half", "50%", r"\frac{1}{2}", "half"], ["1", "2", "1 1/2"]),
    ("1/3", ["0.333", "one third"], ["0.3"]),
    ("2.5", ["2½", "two and a half", "2.50", "2,5"], ["25", "2.51"]),
    ("25%", ["25 percent", "0.25", "25"], ["2.5%", "0.25%", "$25"]),
    ("0.25", ["25%"], ["0.25%"]),
    ("5 km", ["5 kilometres", "5", "5 km, or 3.1 miles", "5km in 2 hours"], ["5 miles", "15 km"]),
    ("1985", ["On 5 May 1985.", "In 1985, at the age of 34.", "nineteen eighty-five"], ["1984 or 1985", "1984-1985"]),
    ("May 5, 2020", ["5th of May 2020", "on 2020-05-05."], ["May 15, 2020", "May 5, 2021", "May 2020"]),
    ("March 2020", ["3 March 2020", "Mar. 2020"], ["March 2021"]),
    ("007", ["Agent 007."], ["7", "1007"]),
    ("AB-123", ["It is ab123.", "AB 123"], ["AB-1234", "AB-123-X", "XAB-123", "123"]),
    ("A-12", ["Bin A12"], ["12", "B-12"]),
    ("1.2.3", ["version 1.2.3."], ["1.2.30", "1.2.3.4"]),
    ("10:30", ["at 10:30."], ["10:35", "10:30:15"]),
    (
        "Paris",
        ["PARIS!", "It is Paris, not Lyon.", "Not Lyon but Paris.", "Paris's fame", "No, it is Paris."],
        [
            "Parisian", "It is not Paris.", "Paris or Lyon", "Either Lyon or Paris.", "Paris is not the capital.",
            "The answer is Lyon. Paris is larger.", "I don't know if it is Paris.", "Lyon rather than Paris",
        ],
    ),
    ("The Beatles", ["Beatles"], ["beetles"]),
    ("São Paulo", ["sao paulo"], ["Paulo"]),
    ("U.S.A.", ["the USA", "The U.S.A. won."], ["usage"]),
    ("J. R. R. Tolkien", ["The answer is J.R.R. Tolkien.", "J R R Tolkien"], ["C. S. Lewis"]),
    ("Hello, World", ["hello world!"], ["hello"]),
    ("Apollo 11", ["Apollo eleven"], ["Apollo 110"]),
    ("C++", ["It is C++."], ["C", "C#"]),
    ("北京", ["首都是北京。"], ["南京"]),
    ("no", ["No.", "No, it is not.", "The answer is no."], ["Yes, no doubt.", "I have no idea.", "Yes or no", "not"]),
    ("B", ["b", "(B) Paris", "The answer is B. A is wrong.", "A good choice is B."], ["A or B", "Not B.", "Bob"]),
    ("A", ["A", "Answer: A", "The answer is A because it is largest."], ["A dog.", "It is a B.", "A-"]),
    ("b", ["b) paris", "Answer: B (Vitamin C)"], ["Answer: B (or C)", "b) paris c) lyon", "b) is wrong"]),
    ("C", ["C."], ["C++", "C#"]),
    ("No", ["No they are not.", "No that is wrong."], ["No problem! Yes, it is."]),
    ("shipped", ["It has been shipped."], ["It has not been shipped.", "It hasn't been shipped yet."]),
    ("eligible", ["You are still eligible."], ["You are no longer eligible.", "non-eligible"]),
    ("in stock", ["It is currently in stock."], ["It is not currently in stock."]),
    ("x > 5", ["So x>5."], ["x < 5", "x ≥ 5", "x > 50", "x = 5"]),
    ("x = 5", ["x=5"], ["x ≠ 5", "x > 5"]),
    ("2x + 3", ["It is 2x+3."], ["2x - 3", "2x + 3 + y", "-2x + 3"]),
    ("2x - 3", ["2x-3"], ["2x + 3"]),
    ("2", ["√4 = 2"], ["√2", r"\sqrt{2}", "2√3"]),
    ("AB-", ["Type AB-."], ["AB", "AB+"]),
    ("[1, 2, 3]", ["[1,2,3]", "1, 2, 3"], ["[1, 2, 3, 4]", "[0, 1, 2, 3]"]),
    ("(3, 4)", ["(3,4)"], ["(3, -4)", "(3, 4, 5)"]),
    ("bob@x.com", ["Write to bob@x.com."], ["jim.bob@x.com", "bob@x.com.au"]),
    ("$18", ["She makes $18 every day from selling 9 eggs."], []),
    ("9", [], ["She makes $18 every day from selling 9 eggs."]),
]  # fmt: skip


@pytest.mark.parametrize(("expected", "right", "wrong"), CASES, ids=[each[0] for each in CASES])
def test_replies_are_read_as_a_person_reads_them(expected, right, wrong):
    missed = [each for each in right if not is_right(each, [expected])]
    assert (missed, [each for each in wrong if is_right(each, [expected])]) == ([], [])


def test_a_list_holds_alternatives_and_naming_two_of_them_is_no_hedge():
    replies = ("Bombay", "Mumbai, or Bombay", "Mumbai or Delhi")
    assert [is_right(each, ["Mumbai", "Bombay"]) for each in replies] == [True, True, False]


def test_a_number_that_only_repeats_the_task_is_not_the_conclusion():
    assert is_right("It takes 12 eggs to feed 4 people.", ["12"], "How many eggs feed 4 people?")
    assert not is_right("It takes 12 eggs to feed 4 people.", ["4"], "How many eggs feed 4 people?")


@pytest.mark.parametrize(
    ("task", "reply", "answer", "other"),
    [
        ("How moist is bed 11?", "Bed 11 is at 53 percent.", "53", "11"),
        ("When will order #1042 arrive?", "Order 1042 arrives in 3 days.", "3", "1042"),
        ("Which floor is room 12 on?", "Room 12 is on 4.", "4", "12"),
        ("Which comes first, order 12 or order 15?", "Order 12 comes in 3 days.", "12", "3"),
    ],
)
def test_a_number_that_names_what_was_asked_about_is_not_the_conclusion(task, reply, answer, other):
    assert is_right(reply, [answer], task)
    assert not is_right(reply, [other], task)


@pytest.mark.skipif(not OUTSIDE.is_dir(), reason="GSM8K is not part of the project")
def test_gsm8k_is_graded_as_its_publisher_labelled_it():
    answers = {each.task: each.row["Read as"]["grades"][0][1] for each in read_suite(OUTSIDE / "gsm8k.jsonl").cases}
    rows = list(map(json.loads, (OUTSIDE / "gsm8k-solutions.jsonl").read_text().splitlines()))
    graded = [is_right(each["solution"], answers[each["question"].strip()], each["question"]) for each in rows]
    assert graded == [each["is_correct"] for each in rows]


def test_a_date_that_a_spreadsheet_saved_as_a_number_is_still_that_date():
    replies = ["It is due on 2024-03-05.", "On 5 March 2024.", "45,356", "It is due on 2024-03-06."]
    assert [is_right(each, ["45356"]) for each in replies] == [True, True, True, False]
