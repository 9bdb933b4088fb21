<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="1" failures="0" errors="0" skipped="0" time="0.000">
  <testsuite name="tests/sum_test.py" tests="1" failures="0" errors="0" skipped="0" time="0.000">
    <testcase classname="tests.sum_test" name="test_total" time="0.000">
      <properties>
        <property name="outcome" value="passed" />
      </properties>
    </testcase>
  </testsuite>
</testsuites>