// Graphile Worker, with batching on.
import { Logger, makeWorkerUtils, run } from "graphile-worker";

// The default logger writes a line for every job.
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});

export async function connect(setup, handler, install) {
  const worker = {
    connectionString: setup.dsn,
    concurrentJobs: setup.concurrency,
    // Enqueues faster than the default 10, and as fast as 32.
    maxPoolSize: 4,
    // Jobs fetched ahead, beyond those that run. 5,000 is a quarter faster than 500. With keys,
    // a fetch as large as their number is thirty times slower than one half that size.
    localQueue: { size: setup.keys ? setup.keys / 2 : 5000 },
    // 0 batches the outcomes of one tick. Waiting 20 or 50 ms gained nothing.
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const options = { logger, preset: { worker } };
  const utils = await makeWorkerUtils(options);
  if (install) await utils.migrate();

  const spec = (number) => ({
    identifier: "numbered",
    payload: { number },
    // Jobs in one named queue run one at a time.
    queueName: setup.keys ? `key-${number % setup.keys}` : undefined,
  });
  const taskList = { numbered: ({ number }) => handler(number) };
  return {
    enqueue: (number) => utils.addJob("numbered", { number }),
    enqueueMany: (numbers) => utils.addJobs(numbers.map(spec)),
    work: () => run({ ...options, taskList, noHandleSignals: true }),
  };
}
