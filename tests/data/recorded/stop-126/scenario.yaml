name: stop-126
settings: {model: opus, concurrency: 2, stagger: 5}
steps:
- pipeline: 3
  steps:
  - repeat: 2
    steps:
    - agent: a
      model: sonnet
      usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 6}
  - agent: b
    count: 2
    usage: {requests: 2, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 1}
