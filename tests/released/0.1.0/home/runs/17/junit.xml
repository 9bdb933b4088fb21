<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="0" failures="0" errors="0" skipped="0" time="0.000" />