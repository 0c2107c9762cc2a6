package rpc

import (
	"context"
	"encoding/json"
	"net/http"

	"serviced/domain"
)

const maxRequestBytes = 64 << 10

func masterHandler(master Master, api http.Handler, stopping <-chan struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+pathJoinHost, answer(func(r *http.Request, in HostJoin) (*HostWelcome, error) {
		return master.JoinHost(r.Context(), in)
	}))
	mux.Handle("POST "+pathJoinMaster, answer(func(r *http.Request, in MasterJoin) (*MasterWelcome, error) {
		return master.JoinMaster(r.Context(), in)
	}))
	mux.Handle("POST "+pathHello, answerHost(func(ctx context.Context, hostID string, _ struct{}) (*Greeting, error) {
		return master.Hello(ctx, hostID)
	}))
	mux.Handle("POST "+pathSpec, answerHost(master.Spec))
	mux.Handle(pathContainerAPI, containerHandler(api))
	handleImageBroker(mux, master)
	handleShipments(mux, master)
	handleHistory(mux, master)
	handleRecovery(mux, master)
	if able, ok := master.(metricsIssuer); ok {
		mux.Handle("POST "+pathMetricsPass, answerHost(able.MetricsPass))
	}
	if able, ok := master.(usageTaker); ok {
		mux.Handle("POST "+pathUsage, usageHandler(able))
	}
	if able, ok := master.(shelver); ok {
		handleShelves(mux, able)
	}
	if able, ok := master.(Dispatcher); ok {
		handleShares(mux, able, stopping)
	}
	if able, ok := master.(router); ok {
		mux.Handle("POST "+pathRoutes, &routeHandler{router: able, stopping: stopping})
	}
	return membersOnly(master, mux)
}

func answer[In, Out any](do func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return answerUpTo(maxRequestBytes, do)
}

func answerUpTo[In, Out any](limit int64, do func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		in, err := readUpTo[In](limit, w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		out, err := do(r, in)
		if err != nil {
			writeError(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(out) // the caller has gone
	}
}

func answerHost[In, Out any](do func(context.Context, string, In) (*Out, error)) http.HandlerFunc {
	return answer(func(r *http.Request, in In) (*Out, error) {
		hostID, err := provenHost(r)
		if err != nil {
			return nil, err
		}
		return do(r.Context(), hostID, in)
	})
}

func answerMaster[In, Out any](do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return answer(func(r *http.Request, in In) (none Out, _ error) {
		if !provenMaster(r) {
			return none, errNotMaster
		}
		return do(r.Context(), in)
	})
}

func readRequest[In any](w http.ResponseWriter, r *http.Request) (In, error) {
	return readUpTo[In](maxRequestBytes, w, r)
}

func readUpTo[In any](limit int64, w http.ResponseWriter, r *http.Request) (in In, err error) {
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit)).Decode(&in); err != nil {
		return in, domain.Errorf(domain.Invalid, "read the request: %v", err)
	}
	return in, nil
}

func writeError(w http.ResponseWriter, err error) {
	w.WriteHeader(http.StatusUnprocessableEntity)
	_ = json.NewEncoder(w).Encode(domain.Error{Kind: domain.KindOf(err), Message: err.Error()}) // the caller has gone
}

func agentHandler(agent Agent) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+pathExec, execHandler(agent))
	mux.Handle("POST "+pathProbe, probeHandler(agent))
	mux.Handle("POST "+pathKill, killHandler(agent))
	handleCustody(mux, agent)
	mux.Handle("POST "+pathLogs, logsHandler(agent))
	return mastersOnly(mux)
}
