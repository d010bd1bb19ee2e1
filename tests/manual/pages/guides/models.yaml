replies:
  - when: ["Sunny, 21 degrees"]
    text: It is sunny, at 21 degrees.
  - when: [get_weather]
    calls: [get_weather, '{"city": "Paris"}']
  - when: [capital of France]
    text: '{"city": "Paris"}'
  - when: [Research this topic]
    text: >-
      {"findings": ["Water expands when it turns to ice.", "Ice is less dense than liquid water."],
      "context": "A general reader asked.", "reasoning": "I kept to density because it explains the rest.",
      "constraints": ["Use no formulas"], "user_preferences": ["plain language", "under 150 words"],
      "next_action": "Write a short explainer", "open_questions": ["none"]}
  - text: Here is a short answer.
commands:
  - starts: export WORK_LLM_KEY
    before: sed -i "s|https://llm.example.com|$SERVER|" ~/.config/baton/config.toml
  - starts: baton run triage.toml --token-budget
    exit: 1
