name: fail-stop-112
settings: {model: opus, concurrency: 8, stagger: 5}
steps:
- pipeline: 2
  steps:
  - repeat: 2
    steps:
    - agent: a
      usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 3}
    - agent: b
      usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 5}
