name: fail-fail-106
settings: {model: opus, concurrency: 2, stagger: 5}
steps:
- parallel:
  - - pipeline: 3
      steps:
      - pipeline: 2
        steps:
        - agent: a
          usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 2, request_time: 5}
      - agent: b
        model: sonnet
        usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 3, request_time: 3}
  - - agent: c
      usage: {requests: 2, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 1}
    - repeat: 2
      steps:
      - agent: d
        model: sonnet
        usage: {requests: 1, prefix_tokens: 10000, prompt_tokens: 2000, output_tokens: 500, tool_result_tokens: 1500, result_tokens: 200, first_response: 1, request_time: 6}
