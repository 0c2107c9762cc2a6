package pki

// StoreKey encrypts one application's part of the snapshot store with that mark. It opens no other's, so hosts may be given it.
func (k Key) StoreKey(mark, appID string) []byte {
	return k.mac("snapshot store", []byte(mark+"\x00"+appID))
}
