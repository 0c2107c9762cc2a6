package main

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// A dataset is the files of the snapshot benchmark. Its two numbers decide every byte.
type dataset struct{ MiB, Files int }

type dataFile struct {
	number int
	size   int64
}

func (f dataFile) path(dir string) string {
	return filepath.Join(dir, fmt.Sprintf("%03d/%05d", f.number/100, f.number))
}

// classes gives the large, the middling and the small files. Sizes vary ninefold within each.
func (d dataset) classes() (classes [][]dataFile) {
	random := rand.New(rand.NewPCG(1, 1))
	large, middling, total := max(1, d.Files/1000), d.Files/10, int64(d.MiB)<<20
	number := 0
	for _, c := range []struct {
		files int
		bytes int64
	}{{large, total / 2}, {middling, total * 3 / 8}, {d.Files - large - middling, total / 8}} {
		weights, sum := make([]int64, c.files), int64(0)
		for i := range weights {
			weights[i] = 100 + random.Int64N(800)
			sum += weights[i]
		}
		var class []dataFile
		for _, weight := range weights {
			size := c.bytes * weight / sum
			class = append(class, dataFile{number, size})
			number, c.bytes, sum = number+1, c.bytes-size, sum-weight
		}
		classes = append(classes, class)
	}
	return classes
}

func (d dataset) fill(dir string) error {
	source := newContent(0)
	for _, class := range d.classes() {
		for _, f := range class {
			if err := errors.Join(os.MkdirAll(filepath.Dir(f.path(dir)), 0o755), source.write(dir, f, 0, f.size)); err != nil {
				return err
			}
		}
	}
	return nil
}

// change overwrites a hundredth of each class's bytes, in files chosen by the seed: whole ones, and then a stretch of one.
func (d dataset) change(dir string, seed uint64) error {
	source := newContent(seed)
	for _, class := range d.classes() {
		var left int64
		for _, f := range class {
			left += f.size
		}
		left /= 100
		for _, i := range source.random.Perm(len(class)) {
			if left == 0 {
				break
			}
			f := class[i]
			length := min(left, f.size)
			if err := source.write(dir, f, source.random.Int64N(f.size-length+1), length); err != nil {
				return err
			}
			left -= length
		}
	}
	return nil
}

// content is noise for even files, and for odd ones words out of a vocabulary.
type content struct {
	noise  *rand.ChaCha8
	random *rand.Rand
	words  [1024][8]byte
	buffer [1 << 20]byte
}

func newContent(seed uint64) *content {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], seed)
	c := &content{noise: rand.NewChaCha8(key)}
	c.random = rand.New(c.noise)
	for i := range c.words {
		for j := range 7 {
			c.words[i][j] = 'a' + byte(c.random.IntN(26))
		}
		c.words[i][7] = ' '
	}
	return c
}

func (c *content) write(dir string, f dataFile, offset, length int64) error {
	file, err := os.OpenFile(f.path(dir), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	for end := offset + length; offset < end && err == nil; offset += int64(len(c.buffer)) {
		part := c.buffer[:min(end-offset, int64(len(c.buffer)))]
		if f.number%2 == 0 {
			_, _ = c.noise.Read(part) // it never fails
		} else {
			for rest := part; len(rest) > 0; {
				rest = rest[copy(rest, c.words[c.noise.Uint64()%uint64(len(c.words))][:]):]
			}
		}
		_, err = file.WriteAt(part, offset)
	}
	return errors.Join(err, file.Close())
}

// A changeOrder is left in the volume for the Pause hook, which removes it.
type changeOrder struct {
	Data dataset
	Seed uint64
}

func (o changeOrder) leave(volume string) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(volume, orderName), text, 0o600)
}

func obeyChangeOrder(volume string) error {
	var order changeOrder
	text, err := os.ReadFile(filepath.Join(volume, orderName))
	if err == nil {
		err = json.Unmarshal(text, &order)
	}
	if err == nil {
		err = order.Data.change(filepath.Join(volume, filesName), order.Seed)
	}
	if err != nil {
		return err
	}
	return os.Remove(filepath.Join(volume, orderName))
}

// checksum covers the names, modes, sizes and contents of the files under dir.
func checksum(dir string) (string, error) {
	sum := sha256.New()
	err := eachFile(dir, func(name string, info fs.FileInfo) error {
		fmt.Fprintln(sum, name, info.Mode(), info.Size())
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(sum, file)
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

func sizeMiB(dir string) (size float64, _ error) {
	err := eachFile(dir, func(_ string, info fs.FileInfo) error {
		size += float64(info.Size()) / (1 << 20)
		return nil
	})
	return size, err
}

func eachFile(dir string, visit func(name string, info fs.FileInfo) error) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}
