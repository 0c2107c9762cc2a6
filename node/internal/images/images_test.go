package images

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestAListIsCutFromItsOldestAndNamelessEnd(t *testing.T) {
	at := time.Now()
	list := []domain.Image{
		{ID: "nameless", TaggedAt: at.Add(time.Hour)}, {ID: "old", Tags: []string{"a"}, TaggedAt: at}, {ID: "new", Tags: []string{"b"}, TaggedAt: at.Add(time.Second)},
	}
	cut := newest(list, 200)
	if assert.Len(t, cut, 2) {
		assert.Equal(t, []string{"new", "old"}, []string{cut[0].ID, cut[1].ID})
	}
}

func TestFewSavedShellsAreKeptAndNotForLong(t *testing.T) {
	now := time.Now()
	shell := func(id, name string) domain.SavedShell {
		return domain.SavedShell{ContainerID: id, Name: name, CreatedAt: now}
	}
	shells := []domain.SavedShell{shell("newer", "a"), shell("older", "a"), {ContainerID: "running", Running: true}, {ContainerID: "ancient"}}
	for i := range maxSavedShells {
		shells = append(shells, shell(fmt.Sprint(i), fmt.Sprint(i)))
	}
	assert.Equal(t, []string{"older", "ancient", fmt.Sprint(maxSavedShells - 1)}, surplus(shells, now))
}
