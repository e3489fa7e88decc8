name: stop-110
settings: {model: opus, concurrency: 3, stagger: 5}
steps:
- agent: a
  count: 2
  usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 3, request_time: 5}
- pipeline: 2
  steps:
  - agent: b
    model: sonnet
    usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 4}
  - agent: c
    count: 2
    usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 3}
- agent: d
  usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 3}
