// Sends the requests in the file REQUESTS to URL, each once, at RATE a second. soak.py writes the file,
// because k6 has no Ed25519 to sign with. Any answer but the expected one fails the run.

import { check } from "k6";
import { SharedArray } from "k6/data";
import execution from "k6/execution";
import http from "k6/http";

const requests = new SharedArray("requests", () => JSON.parse(open(__ENV.REQUESTS)));
const rate = Number(__ENV.RATE);
const kinds = __ENV.KINDS.split(",");

export const options = {
  scenarios: {
    mixed: {
      executor: "constant-arrival-rate",
      rate,
      duration: `${Math.ceil(requests.length / rate)}s`,
      preAllocatedVUs: rate,
    },
  },
  thresholds: {
    checks: ["rate==1"],
    dropped_iterations: ["count==0"],
    // Only a metric with a threshold appears in the summary.
    ...Object.fromEntries(kinds.map((kind) => [`http_req_duration{name:${kind}}`, []])),
  },
  summaryTrendStats: ["count", "med", "p(95)", "p(99)"],
};

export default function () {
  const request = requests[execution.scenario.iterationInTest];
  if (!request) return;
  const answer = http.request(request.method, __ENV.URL + request.path, request.body, {
    headers: { "x-api-key": __ENV.API_KEY, "content-type": "application/json" },
    tags: { name: request.kind },
  });
  if (!check(answer, { expected: ({ status, body }) => status < 300 && body.includes(request.expects) })) {
    console.error(`${request.kind}: ${answer.status} ${answer.error} ${answer.body}`);
  }
}
