find_package(Threads REQUIRED)

# Built apart from `core`, so that a sanitizer run need not compile the rest of it.
file(GLOB topics_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/topics/*.cpp)
add_library(topic_matchers STATIC ${topics_sources} alternatives.cpp)
target_include_directories(topic_matchers PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(topic_matchers PUBLIC Threads::Threads)

foreach(program topics_bench topics_test)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE topic_matchers)
endforeach()

foreach(test oracles appending concurrency churn)
  add_test(NAME topics.${test} COMMAND topics_test ${test})
  set_tests_properties(topics.${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endforeach()

find_package(OpenSSL)
if(OpenSSL_FOUND)
  add_executable(followers_client followers_client.cpp)
  target_include_directories(followers_client PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(followers_client PRIVATE OpenSSL::SSL Threads::Threads)
endif()

add_executable(fanout_test fanout_test.cpp)
target_link_libraries(fanout_test PRIVATE core Threads::Threads)
foreach(test envelopes sharing passing_over shortfalls crowd budget concurrency)
  add_test(NAME fanout.${test} COMMAND fanout_test ${test})
  set_tests_properties(fanout.${test} PROPERTIES TIMEOUT 120)
endforeach()
