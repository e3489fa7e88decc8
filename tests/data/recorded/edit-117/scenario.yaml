name: edit-117
settings: {model: opus, concurrency: 4, stagger: 1}
steps:
- repeat: 2
  steps:
  - agent: a
    model: sonnet
    usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 3, request_time: 6}
- pipeline: 2
  steps:
  - agent: b
    usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 5}
  - repeat: 2
    steps:
    - agent: c
      model: sonnet
      usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 3, request_time: 5}
- agent: d
  model: sonnet
  usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 4}
