// Package release holds only tests. They check what a user of the module relies
// on: the exported API against api.txt, the manual's code and links, what a small
// program links, the direction of imports, and the types on every platform.
package release
