// What every page runs.
(() => {
  // After a quick save, the second half of a double click would decide the next question unread.
  addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest(".once")) event.stopPropagation();
  }, true);

  // Gradio's calls wait out a network cut, and go on from where they were. The other half is resumable.py.
  const CALLS = /\/gradio_api\/(queue\/join|queue\/data|cancel)\b/;
  const RETRY_MILLISECONDS = 500;
  const plainFetch = window.fetch;
  const waiting = new Set();

  async function connect(request, received) {
    for (;;) {
      try {
        const attempt = request.clone();
        attempt.headers.set("X-Bytes-Received", received);
        const response = await plainFetch(attempt, { signal: request.signal });
        if (![502, 503, 504].includes(response.status)) return response; // a proxy's words for a cut
      } catch (error) {
        if (request.signal.aborted) throw error;
      }
      await pause(request);
    }
  }

  async function pause(request) {
    waiting.add(request);
    document.body.classList.add("offline");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    waiting.delete(request);
    setTimeout(() => document.body.classList.toggle("offline", waiting.size > 0), RETRY_MILLISECONDS);
  }

  function resumed(request, response) {
    let reader = response.body.getReader();
    let received = 0;
    return new ReadableStream({
      async pull(controller) {
        for (;;) {
          try {
            const { done, value } = await reader.read();
            if (done) return controller.close();
            received += value.length;
            return controller.enqueue(value);
          } catch (error) {
            if (request.signal.aborted) throw error;
          }
          await pause(request);
          reader = (await connect(request, received)).body.getReader();
        }
      },
      cancel: (reason) => reader.cancel(reason),
    });
  }

  window.fetch = async (input, options) => {
    if (!CALLS.test(input.url ?? input)) return plainFetch(input, options);
    const request = new Request(input, options);
    request.headers.set("X-Call-Id", crypto.getRandomValues(new Uint32Array(4)).join("-"));
    const response = await connect(request, 0);
    return new Response(resumed(request, response), response);
  };
})();
