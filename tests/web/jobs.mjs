/** What test_client.py has a runtime do. See runtimes.py. */

let api;

const JOBS = {
  async load({ source }) {
    api = await import(source);
  },

  async read({ url, name, query, options }) {
    const seen = { records: [], warnings: [], retries: [], error: null };
    const onRetry = (error, seconds) => seen.retries.push([error.code, seconds]);
    const key = "ann";
    try {
      const stream = new api.Client(url, { key, ...options }).stream(name, query, { onRetry });
      for await (const batch of stream) {
        seen.records.push(...batch.records.map((record) => Number(record.n)));
        seen.warnings.push(...batch.warnings.map((warning) => warning.code));
      }
      seen.end = stream.end.reason;
    } catch (error) {
      seen.error = [error instanceof api.StreamError, error.code, error.retry];
      seen.message = error.message;
    }
    return seen;
  },

  async readInLoops({ url }) {
    const stream = new api.Client(url, { key: "ann" }).stream("feed");
    const numbers = [];
    let loops = 0;
    while (!stream.end) {
      loops++;
      for await (const batch of stream) {
        numbers.push(...batch.records.map((record) => Number(record.n)));
        if (loops % 2) break;
        stream.close();
      }
    }
    return [loops, numbers];
  },

  async renew({ url }) {
    let calls = 0;
    const key = async () => {
      const body = JSON.stringify({ ttl: calls++ ? 600 : 1 });
      const headers = { Authorization: "Bearer ann" };
      const reply = await fetch(`${url}/v1/tokens`, { method: "POST", headers, body });
      return (await reply.json()).token;
    };
    const numbers = [];
    for await (const batch of new api.Client(url, { key }).stream("paced", { speed: 10 })) {
      numbers.push(...batch.records.map((record) => Number(record.t)));
    }
    return [calls, numbers];
  },

  async withoutToken({ url }) {
    const client = new api.Client(url, { key: async () => {} });
    return client.datasets().catch((error) => error.message);
  },

  async documents({ url }) {
    const client = new api.Client(url, { key: "ann" });
    return {
      names: (await client.datasets()).map(({ name }) => name),
      time: (await client.dataset("feed")).time,
      count: (await client.summary("feed")).count,
      user: (await client.usage()).account.user,
    };
  },
};

const site = globalThis.location?.origin ?? process.argv[2];
let outcome = {};
for (;;) {
  const reply = await fetch(`${site}/next`, { method: "POST", body: JSON.stringify(outcome) });
  const [name, given] = await reply.json();
  outcome = await JOBS[name](given).then(
    (value) => ({ value }),
    (error) => ({ thrown: `${error}\n${error.stack}` }),
  );
}
