<?xml version='1.0' encoding='utf-8'?>
<testsuites tests="3" failures="1" errors="0" skipped="1" time="0.004">
  <testsuite name="tests/sum_test.py" tests="3" failures="1" errors="0" skipped="1" time="0.004">
    <testcase classname="tests.sum_test" name="test_total" time="0.001">
      <properties>
        <property name="outcome" value="failed" />
      </properties>
      <failure type="failed" message="assert 4 == 6">def test_total():
&gt;       assert sum([1, 2, 3][::STRIDE]) == 6
E       assert 4 == 6
E        +  where 4 = sum([1, 3])

tests/sum_test.py:7: AssertionError</failure>
    </testcase>
    <testcase classname="tests.sum_test" name="test_empty" time="0.000">
      <properties>
        <property name="outcome" value="passed" />
      </properties>
    </testcase>
    <testcase classname="tests.sum_test" name="test_on_a_gpu" time="0.003">
      <properties>
        <property name="outcome" value="skipped" />
      </properties>
      <skipped type="skipped" message="needs a GPU" />
    </testcase>
  </testsuite>
</testsuites>