name: stop-102
settings: {model: opus, concurrency: 2, stagger: 1}
steps:
- pipeline: 2
  steps:
  - repeat: 2
    steps:
    - agent: a
      usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 6}
  - agent: b
    count: 3
    model: sonnet
    usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 2}
