package dao

import (
	"context"

	"serviced/coordinator"
)

// JoinTokens gives the stored tokens by ID, those that have expired but are yet to be swept included.
// They are as current as the last Sync or Update.
func (s *Store) JoinTokens(ctx context.Context) (map[string]*JoinToken, error) {
	session, err := s.awaitSession(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	ids, err := session.Children(ctx, tokensDir, nil)
	if err != nil {
		return nil, s.explain(err)
	}
	tokens := make(map[string]*JoinToken, len(ids))
	for _, id := range ids {
		token, err := read[JoinToken](ctx, session, child(tokensDir, id))
		if err != nil && (coordinator.Unanswered(err) || ctx.Err() != nil) {
			return nil, s.explain(err)
		}
		put(tokens, id, token, token != nil) // one that cannot be read admits nobody
	}
	return tokens, nil
}

// NeedJoinToken makes the change depend on a token not having been revoked.
func (tx *Tx) NeedJoinToken(id string) {
	tx.add(coordinator.Check(child(tokensDir, id), coordinator.AnyVersion))
}

// RemoveJoinToken revokes a token.
func (tx *Tx) RemoveJoinToken(id string) {
	tx.add(coordinator.Delete(child(tokensDir, id), coordinator.AnyVersion))
}

// JoinToken is the token stored under an ID, or nil. It is as current as the last Sync or Update.
func (s *Store) JoinToken(ctx context.Context, id string) (*JoinToken, error) {
	session, err := s.awaitSession(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	token, err := read[JoinToken](ctx, session, child(tokensDir, id))
	return token, s.explain(err)
}
