"""CrewAI, sequential: three agents, and the last task takes both earlier ones as context."""

from crewai import LLM, Agent, Crew, Process, Task
from crewai.tools import tool

llm = LLM(model="openai/gpt-4o-mini", timeout=2)


@tool("search_market_notes")
def search_market_notes(query: str) -> str:
    """Search the team's market notes."""
    return "Note 14: 41,000 cargo bikes sold in Denmark last year, up 18%. Note 22: median price is 4,300 EUR."


researcher = Agent(
    role="Senior Market Researcher",
    goal="Dig up reliable figures on {topic}",
    llm=llm,
    tools=[search_market_notes],
    backstory="Ten years at a consultancy taught you to distrust any number without a source.",
)
analyst = Agent(
    role="Financial Analyst",
    goal="Turn research into a go or no-go call",
    llm=llm,
    backstory="You build unit-economics models for hardware start-ups.",
)
writer = Agent(
    role="Executive Briefing Writer",
    goal="Write memos a board can read in a minute",
    llm=llm,
    backstory="A former business journalist who hates jargon.",
)
research = Task(
    description="Research the market for {topic}. Our budget is capped at 250,000 EUR.",
    expected_output="Bullet points with figures",
    agent=researcher,
)
analysis = Task(
    description="Assess whether we should enter the market.",
    expected_output="A recommendation with its main risk",
    agent=analyst,
    context=[research],
)
memo = Task(
    description="Write the board memo.", expected_output="One paragraph", agent=writer, context=[research, analysis]
)
crew = Crew(agents=[researcher, analyst, writer], tasks=[research, analysis, memo], process=Process.sequential)
print(crew.kickoff(inputs={"topic": "cargo bike leasing in Denmark"}))
