# serviced apply examples/workers/workers.yaml
# serviced job run examples/workers/job.yaml --wait
# The workers are processes, so hosts need python3 and must allow those, as under `serviced dev --runtime process`.
# With `ImageID: python:3` and `Command: python3 /worker.py` they are containers.
Name: workers
Services:
  - Name: hashers
    Command: python3 worker.py
    Workers: {Capacity: 20, Max: 5, IdleSeconds: 30}
    RAMCommitment: 32M
    ConfigFiles:
      /worker.py:
        Content: |
          """A worker that hashes passwords: a share's Amount of them each second, in the way that its Params say."""
          import hashlib, http.client, json, os, threading, time, urllib.parse

          ADDRESS = urllib.parse.urlsplit(os.environ["SERVICED_WORKER_URL"]).netloc
          HEADERS = {"Authorization": "Bearer " + os.environ["SERVICED_WORKER_TOKEN"]}


          def call(method, path, body=None):
              """The supervisor rides out outages, so nothing here is tried twice."""
              connection = http.client.HTTPConnection(ADDRESS)
              try:
                  connection.request(method, path, body and json.dumps(body), HEADERS)
                  reply = connection.getresponse()
                  answer = json.loads(reply.read() or "{}")
              finally:
                  connection.close()
              if reply.status >= 400:
                  raise RuntimeError(f"{path}: {answer['Error']}")
              return answer


          def hash_one(number, params):
              began = time.perf_counter()
              hashlib.pbkdf2_hmac(params.get("Hash", "sha256"), b"password %d" % number, b"salt", params.get("Rounds", 1000))
              return time.perf_counter() - began


          def work(share, stop):
              params, seconds = share.get("Params") or {}, share["Seconds"] or 1
              began, elapsed, error = time.monotonic(), 0, ""
              try:
                  while elapsed < seconds and not stop.is_set():
                      times = [hash_one(share["First"] + i, params) for i in range(share["Amount"])]
                      elapsed = min(elapsed + 1, seconds)
                      # If this worker is lost, another gets the seconds after the last Elapsed.
                      call("POST", "/v1/metrics", {
                          "Share": share["ID"], "Elapsed": elapsed, "Requests": len(times), "Successes": len(times),
                          "Latencies": [[t, 1] for t in times],
                      })
                      stop.wait(began + elapsed - time.monotonic())
              except Exception as cause:
                  error = repr(cause)
              del stops[share["ID"]]
              call("POST", "/v1/finish", {"Share": share["ID"], "Error": error})


          print("registered:", call("POST", "/v1/register"), flush=True)
          stops, seen = {}, 0
          while True:
              for order in call("GET", f"/v1/orders?after={seen}")["Orders"]:
                  seen, share = order["Number"], order["Share"]
                  print(order["Type"], share["ID"], flush=True)
                  if order["Type"] == "start":
                      stop = stops[share["ID"]] = threading.Event()
                      threading.Thread(target=work, args=(share, stop), daemon=True).start()
                  elif order["Type"] == "stop" and (stop := stops.get(share["ID"])):
                      stop.set()
