name: stop-edit-123
settings: {model: opus, concurrency: 2, stagger: 0}
steps:
- agent: a
  usage: {requests: 2, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 3, request_time: 3}
- parallel:
  - - pipeline: 3
      steps:
      - agent: b
        usage: {requests: 2, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 2}
      - agent: c
        count: 2
        usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 3}
  - - agent: d
      model: sonnet
      usage: {requests: 2, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 1}
