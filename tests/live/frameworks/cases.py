"""The cases: each app, the model's scripted replies with the true graph, and the edit to make.

An agent that is called as a tool is known to the model only by the tool's name, so it has that name here.
"""

from dataclasses import dataclass

from model import Step

CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"


@dataclass
class Case:
    name: str
    env: str  # A file in requirements/, or node.
    app: str  # A file in apps/, and its arguments.
    route: str  # Where each of its calls must reach the model.
    hold: str  # The breakpoint.
    edit: tuple[str, str]  # Old words and new. The first hold that has the old ones is edited.
    receiver: str  # The step whose request must have the new words.
    steps: list[Step]


ADK = [
    Step("h", "helpdesk", "Route each request", call=("transfer_to_agent", {"agent_name": "network_support"})),
    Step("n1", "network_support", "network technician", call=("reset_vpn", {"user": "u4417"}), after="h"),
    Step(
        "n2",
        "network_support",
        "network technician",
        "Your VPN profile is reset; sign in within 24 hours.",
        call=("transfer_to_agent", {"agent_name": "hardware_support"}),
        after="n1",
    ),
    Step(
        "w",
        "hardware_support",
        "in charge of laptops",
        "A spare charger is waiting at the second-floor desk.",
        after="n2",
    ),
]

VERCEL = [
    Step(
        "l1",
        "?upgrade-advisor",
        "dependency upgrades",
        call=("research", {"task": "Breaking changes in datepicker 4.0"}),
    ),
    Step(
        "d",
        "research",
        "reader of changelogs",
        "Version 4.0 renames onPick to onSelect and drops the moment adapter.",
        after="l1",
    ),
    Step(
        "l2",
        "?upgrade-advisor",
        "dependency upgrades",
        "Mostly: rename onPick to onSelect, and replace the moment adapter first.",
        after="l1 d",
    ),
]

CASES = [
    Case(
        name="openai-agents",
        env="main",
        app="agents_handoffs.py",
        route=RESPONSES,
        hold="from:billing_agent",
        edit=("Confirmed double charge", "Verified second debit"),
        receiver="r1",
        steps=[
            Step("t", "?Triage Agent", "Work out what", call=("transfer_to_billing_agent", {})),
            Step(
                "b1",
                "Billing Agent",
                "questions about invoices",
                call=("find_invoice", {"number": "INV-3098"}),
                after="t",
            ),
            Step(
                "b2",
                "Billing Agent",
                "questions about invoices",
                call=("transfer_to_refund_agent", {"reason": "Confirmed double charge of 89.00 EUR on INV-3098"}),
                after="b1",
            ),
            Step(
                "r1",
                "Refund Agent",
                "Issue refunds",
                call=("refund", {"number": "INV-3098", "amount": 89.0}),
                after="b2",
            ),
            Step(
                "r2",
                "Refund Agent",
                "Issue refunds",
                "Sorry about that. I have refunded 89.00 EUR; the reference is RF-5521.",
                after="r1",
            ),
        ],
    ),
    Case(
        name="langgraph-supervisor",
        env="main",
        app="langgraph_team.py",
        route=CHAT,
        hold="from:inventory_agent",
        edit=("so 100 are available", "but 60 are reserved"),
        receiver="s2",
        steps=[
            Step("s1", "supervisor", "team lead", call=("transfer_to_inventory_agent", {})),
            Step("i1", "inventory_agent", "warehouse assistant", call=("stock_level", {"sku": "CH-204"}), after="s1"),
            Step(
                "i2",
                "inventory_agent",
                "warehouse assistant",
                "There are 140 units of CH-204 in Rotterdam, so 100 are available.",
                after="i1",
            ),
            Step("s2", "supervisor", "team lead", call=("transfer_to_shipping_agent", {}), after="i2"),
            Step(
                "h1",
                "shipping_agent",
                "logistics assistant",
                call=("freight_quote", {"units": 100, "city": "Lyon"}),
                # Workers get the whole history, so it has the last speaker's words as well as the transfer.
                after="i2 s2",
            ),
            Step(
                "h2",
                "shipping_agent",
                "logistics assistant",
                "Shipping 100 units to Lyon costs 612 EUR and takes 3 working days.",
                after="h1",
            ),
            Step(
                "s3",
                "supervisor",
                "team lead",
                "Yes: we have the stock, and it reaches Lyon in 3 working days for 612 EUR.",
                after="h2",
            ),
        ],
    ),
    Case(
        name="langgraph-fanout",
        env="main",
        app="langgraph_fanout.py",
        route=CHAT,
        hold="'SQL injection:' in payload.text",
        edit=("Use a bound parameter", "Escape the wildcards too"),
        receiver="v",
        steps=[
            Step(
                "s",
                "?summarize",
                "summarizes pull requests",
                "Adds a function f that searches the orders table by note, with the query built as an f-string.",
            ),
            Step(
                "a",
                "?security",
                "security engineer",
                "SQL injection: q goes into the statement unescaped. Use a bound parameter.",
                after="s",
            ),
            Step(
                "b",
                "?performance",
                "performance engineer",
                "A leading wildcard forces a full scan of orders. Add a trigram index and a LIMIT.",
                after="s",
            ),
            Step("c", "?style", "Python reviewer", "Rename f to search_orders and q to phrase.", after="s"),
            Step(
                "v",
                "?verdict",
                "Combine the reviews",
                "Request changes: fix the SQL injection first, then add a LIMIT and rename the function.",
                after="a b c",
            ),
        ],
    ),
    Case(
        name="crewai-sequential",
        env="crewai",
        app="crewai_seq.py",
        route=CHAT,
        hold="to:financial_analyst",
        edit=("250,000 EUR", "90,000 EUR"),
        receiver="a",
        steps=[
            Step(
                "r1",
                "Senior Market Researcher",
                "Ten years at",
                call=("search_market_notes", {"query": "cargo bike sales Denmark"}),
            ),
            Step(
                "r2",
                "Senior Market Researcher",
                "Ten years at",
                "- 41,000 cargo bikes were sold in Denmark last year, "
                "up 18%\n- The median price is 4,300 EUR\n- Budget cap: 250,000 EUR",
                after="r1",
            ),
            Step(
                "a",
                "Financial Analyst",
                "unit-economics",
                "Go. A fleet of 50 bikes pays back in 26 months at 165 EUR a month. The main risk is theft.",
                after="r2",
            ),
            Step(
                "w",
                "Executive Briefing Writer",
                "hates jargon",
                "We recommend a 50-bike leasing pilot. "
                "Demand grew 18% last year and the fleet pays back in 26 months; theft is the risk to watch.",
                after="r2 a",
            ),
        ],
    ),
    Case(
        name="crewai-hierarchical",
        env="crewai",
        app="crewai_hier.py",
        route=CHAT,
        hold="from:crew_manager",
        edit=("Find the root cause of the checkout 502s", "List the deploys of that morning"),
        receiver="e",
        steps=[
            Step(
                "m1",
                "Crew Manager",
                "Crew Manager",
                call=(
                    "delegate_work_to_coworker",
                    {
                        "task": "Find the root cause of the checkout 502s",
                        "context": "INC-2291, from 09:12 to 09:47 UTC",
                        "coworker": "Site Reliability Engineer",
                    },
                ),
            ),
            Step(
                "e",
                "Site Reliability Engineer",
                "carried the pager",
                "Deploy 8841 cut the connection pool from 200 to 20, so requests queued and timed out. "
                "It was rolled back at 09:47.",
                after="m1",
            ),
            Step(
                "m2",
                "Crew Manager",
                "Crew Manager",
                call=(
                    "delegate_work_to_coworker",
                    {
                        "task": "Draft the status page update",
                        "context": "A configuration change broke checkout for 35 minutes and was rolled back.",
                        "coworker": "Customer Communications Lead",
                    },
                ),
                after="m1 e",
            ),
            Step(
                "c",
                "Customer Communications Lead",
                "every post on",
                "Some payments failed for 35 minutes this morning after a configuration change. "
                "We have undone it, and checkout works again.",
                after="m2",
            ),
            Step(
                "m3",
                "Crew Manager",
                "Crew Manager",
                "Cause: deploy 8841 shrank the connection pool.\nStatus page: Some payments failed "
                "for 35 minutes this morning. Checkout works again.",
                after="m2 c",
            ),
        ],
    ),
    Case(
        name="autogen-swarm",
        env="main",
        app="autogen_swarm.py",
        route=CHAT,
        hold="to:reservations",
        edit=("14 March", "21 April"),
        receiver="r1",
        steps=[
            Step("f1", "front_desk", "first point of contact", call=("transfer_to_reservations", {})),
            Step(
                "r1",
                "reservations",
                "You handle changes",
                call=("move_booking", {"reference": "HX-7731", "new_date": "14 March"}),
                after="f1",
            ),
            Step(
                "r2",
                "reservations",
                "You handle changes",
                "The booking is moved, with a fee of 25 EUR.",
                call=("transfer_to_front_desk", {}),
                after="r1",
            ),
            Step(
                "f2",
                "front_desk",
                "first point of contact",
                "Your stay now starts on 14 March. The change costs 25 EUR. TERMINATE",
                after="r2",
            ),
        ],
    ),
    Case(
        name="autogen-selector",
        env="main",
        app="autogen_selector.py",
        route=CHAT,
        hold="from:planner",
        edit=("get churn for September and October", "get churn for the whole year"),
        receiver="q1",
        steps=[
            Step("s1", "?selector", "role play game", "planner"),
            Step(
                "p1",
                "planner",
                "You are a planning agent",
                "1. sql_analyst: get churn for September and October.\n2. skeptic: check the comparison.",
                after="s1",
            ),
            Step("s2", "?selector", "role play game", "sql_analyst", after="p1"),
            Step(
                "q1",
                "sql_analyst",
                "expert in SQL",
                call=("run_sql", {"query": "select month, churn from kpi where month in ('Sep','Oct')"}),
                after="p1 s2",
            ),
            Step(
                "q2",
                "sql_analyst",
                "expert in SQL",
                "Churn went from 2.1% in September to 3.4% in October.",
                after="q1",
            ),
            Step("s3", "?selector", "role play game", "skeptic", after="q2"),
            Step(
                "k",
                "skeptic",
                "careful statistician",
                "Annual plans renew in October, so compare with October of last year before blaming the price.",
                after="q2 s3",
            ),
            Step("s4", "?selector", "role play game", "planner", after="k"),
            Step(
                "p2",
                "planner",
                "You are a planning agent",
                "Churn rose by 1.3 points, but renewals may explain part of it. TERMINATE",
                after="k s4",
            ),
        ],
    ),
    Case(
        name="adk-litellm",
        env="adk",
        app="adk_transfer.py litellm",
        route=CHAT,
        hold="from:network_support",
        edit=("sign in within 24 hours", "sign in before Friday"),
        receiver="w",
        steps=ADK,
    ),
    Case(
        name="adk-gemini",
        env="adk",
        app="adk_transfer.py gemini",
        route="/v1beta/models/gemini-2.5-flash:generateContent",
        hold="to:hardware_support",
        edit=("lost my charger", "broke my screen"),
        receiver="w",
        steps=ADK,
    ),
    Case(
        name="adk-gemini-stream",
        env="adk",
        app="adk_transfer.py gemini-stream",
        route="/v1beta/models/gemini-2.5-flash:streamGenerateContent",
        hold="from:network_support",
        edit=("sign in within 24 hours", "sign in before Friday"),
        receiver="w",
        steps=ADK,
    ),
    Case(
        name="pydantic-ai",
        env="main",
        app="pydantic_delegate.py",
        route=RESPONSES,
        hold="to:parse_receipt",
        edit=("2x menu", "3x lunch"),
        receiver="e",
        steps=[
            Step(
                "a1",
                "?expense_approver",
                "You approve expense",
                call=("parse_receipt", {"text": "TRATTORIA VERDE 2x menu 74,50 EUR"}),
            ),
            Step(
                "e",
                "parse_receipt",
                "Extract the merchant",
                call=("final_result", {"merchant": "Trattoria Verde", "total": 74.5, "currency": "EUR"}),
                after="a1",
            ),
            Step(
                "a2",
                "?expense_approver",
                "You approve expense",
                call=("final_result", {"approved": False, "reason": "74.50 EUR is over the 60 EUR cap for meals."}),
                after="a1 e",
            ),
        ],
    ),
    Case(
        name="agent-framework",
        env="maf",
        app="maf_handoff.py",
        route=CHAT,
        hold="to:claims",
        edit=("in my kitchen", "in my cellar"),
        receiver="c1",
        steps=[
            Step("i", "?intake", "first line of an insurer", call=("handoff_to_claims", {})),
            Step("c1", "claims", "home insurance claims", call=("policy_excess", {"policy": "HM-20417"}), after="i"),
            Step(
                "c2",
                "claims",
                "home insurance claims",
                "Water damage is covered, with an excess of 150 EUR. Please send photos.",
                after="c1",
            ),
        ],
    ),
    Case(
        name="vercel-openai",
        env="node",
        app="vercel_subagent.mjs openai",
        route=RESPONSES,
        hold="from:research",
        edit=("drops the moment adapter", "needs React 19"),
        receiver="l2",
        steps=VERCEL,
    ),
    Case(
        name="vercel-anthropic",
        env="node",
        app="vercel_subagent.mjs anthropic",
        route="/v1/messages",
        hold="from:research",
        edit=("drops the moment adapter", "needs React 19"),
        receiver="l2",
        steps=VERCEL,
    ),
]
