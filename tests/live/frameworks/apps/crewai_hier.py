"""CrewAI, hierarchical: the built-in manager delegates to two coworkers."""

from crewai import LLM, Agent, Crew, Process, Task

llm = LLM(model="openai/gpt-4o-mini", timeout=2)
engineer = Agent(
    role="Site Reliability Engineer",
    goal="Find the root cause of outages",
    llm=llm,
    backstory="You have carried the pager for the checkout service since it launched.",
)
comms = Agent(
    role="Customer Communications Lead",
    goal="Keep customers informed without overpromising",
    llm=llm,
    backstory="You write every post on the status page.",
)
task = Task(
    description="Checkout returned 502s from 09:12 to 09:47 UTC (INC-2291). Find the cause and draft a status update.",
    expected_output="The cause and the text for the status page",
)
print(Crew(agents=[engineer, comms], tasks=[task], process=Process.hierarchical, manager_llm=llm).kickoff())
