interactions:
- request:
    body: '{"model":"gpt-4.1-mini","messages":[{"role":"system","content":"You are Clerk. Look up the order and say what applies."},{"role":"user","content":"My kettle from order 5831 leaks. Can I send it back?"}],"tools":[{"type":"function","function":{"name":"find_order","parameters":{"type":"object","properties":{"order":{"type":"integer"}}}}}]}'
    headers:
      authorization:
      - Bearer only-in-a-header
    uri: https://api.openai.com/v1/chat/completions
  response:
    body:
      string: '{"choices":[{"message":{"role":"assistant","content":null,"tool_calls":[{"id":"call_7Hq2LmX9","type":"function","function":{"name":"find_order","arguments":"{\"order\":5831}"}}]},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":100,"completion_tokens":10}}'
    status:
      code: 200
- request:
    body: '{"model":"gpt-4.1-mini","messages":[{"role":"system","content":"You are Clerk. Look up the order and say what applies."},{"role":"user","content":"My kettle from order 5831 leaks. Can I send it back?"},{"role":"assistant","content":null,"tool_calls":[{"id":"call_7Hq2LmX9","type":"function","function":{"name":"find_order","arguments":"{\"order\":5831}"}}]},{"role":"tool","tool_call_id":"call_7Hq2LmX9","content":"Order 5831: one kettle, delivered 9 days ago."}],"tools":[{"type":"function","function":{"name":"find_order","parameters":{"type":"object","properties":{"order":{"type":"integer"}}}}}]}'
    headers:
      authorization:
      - Bearer only-in-a-header
    uri: https://api.openai.com/v1/chat/completions
  response:
    body:
      string: !!binary |
        H4sIAAAAAAACA02O0QqCYAxGX2XsWsKKIHyJHiAi/n6nDnWTbeKF+O5ZEHT1fZyLw1kxd8qZHKv7
        iiO5p5awWtF02BeTO3skCSwwqwTtr8Kb1WRwuZ6PwA4szjVBdARGMZvAwlLrUoDrl/YUMRDkJNAq
        vFLuoVGDxogOuBXYsLB3T6PkKrveQyfcHgXOv5rJdJziGdqT7KmnsvzkjNNAwSp/fNveZrCg/9IA
        AAA=
    status:
      code: 200
- request:
    body: '{"model":"gpt-4.1-mini","messages":[{"role":"system","content":"You are Writer. Write a kind reply to the customer."},{"role":"user","content":"Facts: Order 5831 is inside the return window, so the kettle can go back for free."}]}'
    headers:
      authorization:
      - Bearer only-in-a-header
    uri: https://api.openai.com/v1/chat/completions
  response:
    body:
      string: '{"choices":[{"message":{"role":"assistant","content":"Sorry about the leak! Send the kettle of order 5831 back, and we pay the postage. ☕"},"finish_reason":"stop"}],"usage":{"prompt_tokens":300,"completion_tokens":30}}'
    status:
      code: 200
version: 1
