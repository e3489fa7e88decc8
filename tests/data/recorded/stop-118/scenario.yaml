name: stop-118
settings: {model: opus, concurrency: 3, stagger: 5}
steps:
- agent: a
  model: sonnet
  usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 1}
- pipeline: 2
  steps:
  - agent: b
    usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 2}
  - agent: c
    count: 3
    model: sonnet
    usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 6}
  - agent: d
    usage: {requests: 2, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 1}
- agent: e
  model: sonnet
  usage: {requests: 2, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 2}
