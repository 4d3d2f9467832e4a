// `make reruns`: the test of re-runs on real applications, without a test file's time limit.
import '../e2e/archive/real-reruns.test.mjs';
