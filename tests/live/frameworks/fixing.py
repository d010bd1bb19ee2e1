"""As in docs/guides/fix-an-app.md: a LangGraph app drops a constraint, and Baton finds, fixes and tests that."""

import json
import shutil
from pathlib import Path

from harness import ENVS, HERE, Failure, Home, expect, install
from model import Json, Model, Request, Step

WISH = "Plan a birthday dinner for my sister on Friday. Keep it under $90."
BRIEF = "Brief: A birthday dinner on Friday, with a festive three-course menu."
FIX = ("""f"Brief: {state['brief']}\"""", """f"Brief: {state['brief']} The guest asked: {state['wish']}\"""")

# The first that fits answers, however often it is asked.
STEPS = [
    Step("brief", "planner", "You are the planner", BRIEF.removeprefix("Brief: ")),
    Step("cheap list", "shopper", "Menu: Tomato soup", "Tomatoes, rice, mushrooms and lemons, for under $90."),
    Step("dear list", "shopper", "You are the shopper", "Oysters, a fillet of beef and dark chocolate."),
    Step("cheap menu", "chef", "$90", "Tomato soup, mushroom risotto and lemon tart. It stays under $90."),
    Step("dear menu", "chef", "You are the chef", "Oysters, beef Wellington and chocolate souffle. It costs $240."),
]


class SteadyModel(Model):
    def take(self, route: str, request: Json) -> Step | None:
        said = json.dumps(request)
        step = next((step for step in self.steps if step.when in said), None)
        self.requests.append(Request(step.id if step else None, route, said))
        return step


def fixes_an_app(binary: Path) -> None:
    install("main")
    home = Home(binary, "fixing")
    app = Path(shutil.copy(HERE / "apps/langgraph_dinner.py", home.folder / "dinner.py"))
    command = ["--", str(ENVS / "main/bin/python"), "dinner.py"]
    with SteadyModel(STEPS) as model:
        home.variables["OPENAI_BASE_URL"] = f"{model.url}/v1"
        home.baton("proxy", "--headless", "--session", "run.jsonl", *command)
        found = [(it["kind"], it["handoff"]) for it in home.show("run.jsonl")["findings"]]
        expect(found == [("context-lost", "h2")], f"the findings are {found}")

        request = home.baton("show", "run.jsonl", "--request", "h2")
        (home.folder / "request.json").write_text(request.replace(BRIEF, f"{BRIEF} The guest asked: {WISH}"))
        home.baton("fork", "run.jsonl", "h2", "--request", "request.json")
        expect("under $90" in home.baton("resume", "run.jsonl"), "the edit did not reach the shopper")
        expect(not home.show("run.jsonl")["findings"], "the new branch still has a finding")

        meets = "'$90' in payload.text"
        result = json.loads(home.baton("compare", "run.jsonl", "--expect", meets, "--json"))
        rates = {row["name"]: [side["passed"] for side in row["sides"]] for row in result["checks"]}
        wanted = {"no context-lost": [0, 10], "finished": [10, 10], meets: [0, 10], "chef → shopper": [10, 10]}
        expect(rates == wanted, f"the rates are {rates}")

    home.baton("save", "run.jsonl", "sessions/dinner.json", "--expect", f"shopper={meets}")
    expect("Not checked: whether the app" in home.baton("test"), "a test without the app does not say so")
    try:
        home.baton("test", *command)
    except Failure as failure:
        expect("chef: the request changed" in str(failure), f"the test fails for another reason: {failure}")
    else:
        raise Failure("the test passes before the app is fixed")
    app.write_text(app.read_text().replace(*FIX))
    expect("1 passed, 0 failed" in home.baton("test", *command), "the test of the fixed app does not pass")
